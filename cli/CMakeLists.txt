file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(hone ${sources})
target_link_libraries(hone PRIVATE hone_api)
set_source_files_properties(command.cpp PROPERTIES
  COMPILE_DEFINITIONS HONE_VERSION="${PROJECT_VERSION}")
# The commands only parse and print, and their header-only libraries are slow to optimise.
target_compile_options(hone PRIVATE -O1)
