add_compile_options(-O1)

hone_public_library(tuning . hone_report hone ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_definitions(hone_tuning_library PRIVATE
  HONE_WORKER_PROGRAM="${worker_folder}/hone-worker")
target_compile_features(hone_tuning_library INTERFACE cxx_std_20)
add_dependencies(hone_tuning_library hone-worker)

# The same library holds what hone/compiler.hpp declares, since a process can load lld only once.
# The provider for ONNX Runtime and a wheel's command use the other layers through it.
set(whole runtime compiler database rpc tracker runners tuner session report)
list(TRANSFORM whole PREPEND hone_)
list(JOIN whole "," whole)
set_target_properties(hone_tuning_library PROPERTIES
  LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,${whole}")
# LLVM leaves destructors with the threads that used it, so the library must outlast `dlclose`.
target_link_options(hone_tuning_library PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
add_library(hone_compiler_library INTERFACE)
add_library(hone::compiler ALIAS hone_compiler_library)
set_target_properties(hone_compiler_library PROPERTIES EXPORT_NAME compiler)
target_link_libraries(hone_compiler_library INTERFACE hone_tuning_library fmt::fmt)
target_include_directories(hone_compiler_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
