# Only the declarations: a GPU's driver is loaded at run time.
find_package(OpenCLHeaders REQUIRED)

hone_layer(runtime)
hone_flatbuffers(hone_runtime vm/manifest.fbs)
target_link_libraries(hone_runtime PUBLIC fmt::fmt Threads::Threads ${CMAKE_DL_LIBS}
  PRIVATE OpenCL::Headers)
set_source_files_properties(devices/cpu/routines.cpp devices/cpu/sort.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-ffp-contract=off" SKIP_PRECOMPILE_HEADERS ON)

# The C API only grows, so its soname never changes.
hone_public_library(runtime public hone_runtime hone-runtime 0)
target_compile_definitions(hone_runtime_library PRIVATE HONE_VERSION="${PROJECT_VERSION}")
