# Its time goes to the libraries that it calls, and -O1 compiles in half the time.
add_compile_options(-O1)

hone_layer(session)
target_link_libraries(hone_session PUBLIC hone_compiler hone_runners hone_tuner hone_tracker
  PRIVATE z)
set_source_files_properties(remote/pools.cpp PROPERTIES
  COMPILE_DEFINITIONS HONE_VERSION="${PROJECT_VERSION}")
# toml++ serves as headers alone, so a package needs no library of it.
find_path(TOML_HEADERS toml++/toml.h REQUIRED)
target_include_directories(hone_session SYSTEM PRIVATE ${TOML_HEADERS})
