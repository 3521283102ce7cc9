add_compile_options(-O1)

hone_public_library(tuning . hone_report hone ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_definitions(hone_tuning_library PRIVATE
  HONE_WORKER_PROGRAM="${worker_folder}/hone-worker")
target_compile_features(hone_tuning_library INTERFACE cxx_std_20)
add_dependencies(hone_tuning_library hone-worker)
