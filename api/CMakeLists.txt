hone_layer(api)
target_link_libraries(hone_api PUBLIC hone_compiler hone_runners hone_tuner hone_tracker)
set_source_files_properties(remote.cpp PROPERTIES
  COMPILE_DEFINITIONS HONE_VERSION="${PROJECT_VERSION}")
