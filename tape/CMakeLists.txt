cutape_folder(tape
  SOURCES burst.cpp declarations.cpp encoder.cpp events.cpp file_header.cpp frame.cpp frame_builder.cpp losses.cpp
          open_ranges.cpp packed_text.cpp page_pool.cpp reader.cpp segment.cpp string_table.cpp tape_file.cpp
          writer.cpp
  USES cutape_base ${ZSTD_STATIC_LIBRARY})
target_include_directories(cutape_tape SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR} PRIVATE ${XXHASH_INCLUDE_DIR})
