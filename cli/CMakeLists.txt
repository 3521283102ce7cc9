# The commands only parse and print, and their header-only libraries are slow to optimise.
add_compile_options(-O1)

set(shared_sources command.cpp interrupt.cpp runner_command.cpp)
add_library(hone_commands STATIC ${shared_sources})
target_link_libraries(hone_commands PUBLIC hone_runners)
set_source_files_properties(command.cpp PROPERTIES
  COMPILE_DEFINITIONS HONE_VERSION="${PROJECT_VERSION}")

add_executable(hone-runner thin/main.cpp)
target_link_libraries(hone-runner PRIVATE hone_commands)
if(HONE_STATIC_RUNNER AND NOT HONE_SANITIZE)
  include(thin/static.cmake)
endif()

if(NOT HONE_THIN)
  file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp terminal/*.cpp)
  list(REMOVE_ITEM sources ${shared_sources})
  add_executable(hone ${sources})
  if(HONE_SELF_CONTAINED)
    target_link_libraries(hone PRIVATE hone_tuning_library hone_commands)
    set_target_properties(hone PROPERTIES INSTALL_RPATH $ORIGIN)
  else()
    target_link_libraries(hone PRIVATE hone_commands hone_report)
  endif()
  target_precompile_headers(hone REUSE_FROM library_headers)
  add_executable(hone-worker worker/main.cpp)
  target_link_libraries(hone-worker PRIVATE hone_runners)
  set_target_properties(hone-worker PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/${worker_folder})
endif()
