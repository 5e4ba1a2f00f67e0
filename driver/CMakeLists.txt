cutape_folder(driver USES cutape_base cuda_headers ${ZSTD_STATIC_LIBRARY} ${LZ4_STATIC_LIBRARY} ${CMAKE_DL_LIBS})

# The driver stops naming its errors once it has shut down, so their names are taken from its header.
file(STRINGS ${FOLDER_OF_cuda_h}/cuda.h errors REGEX "^ +CUDA_ERROR_[A-Z0-9_]+ *=")
list(TRANSFORM errors REPLACE "^ +([A-Z0-9_]+).*" "{\\1, \"\\1\"},")
list(JOIN errors "\n" errors)
file(CONFIGURE OUTPUT driver_errors.inc CONTENT "${errors}\n")
target_include_directories(cutape_driver PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
