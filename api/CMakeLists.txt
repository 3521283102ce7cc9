# Its time goes to the libraries that it calls, and -O1 compiles in half the time.
add_compile_options(-O1)

hone_layer(api)
target_link_libraries(hone_api PUBLIC hone_compiler hone_runners hone_tuner hone_tracker PRIVATE z)
set_source_files_properties(remote.cpp PROPERTIES
  COMPILE_DEFINITIONS HONE_VERSION="${PROJECT_VERSION}")

hone_public_library(tuning hone_api hone ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_definitions(hone_tuning_library PRIVATE
  HONE_WORKER_PROGRAM="${worker_folder}/hone-worker")
target_compile_features(hone_tuning_library INTERFACE cxx_std_20)
add_dependencies(hone_tuning_library hone-worker)
