pkg_check_modules(TRANSPORT REQUIRED IMPORTED_TARGET libzmq>=4.3 libsodium)

hone_layer(rpc)
hone_flatbuffers(hone_rpc OBJECT_API messages.fbs jobs.fbs)
target_link_libraries(hone_rpc PUBLIC hone_runtime PRIVATE PkgConfig::TRANSPORT)
set_source_files_properties(wire.cpp PROPERTIES
  COMPILE_DEFINITIONS HONE_VERSION="${PROJECT_VERSION}")
