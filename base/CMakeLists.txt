cutape_folder(base
  SOURCES descriptor.cpp digits.cpp output_file.cpp pattern.cpp quoting.cpp text_width.cpp units.cpp whole_file.cpp
  USES fmt::fmt-header-only nlohmann_json::nlohmann_json)
