# The warnings and include root that all of Hone's code is built with.
add_library(hone_options INTERFACE)
target_include_directories(hone_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(hone_options INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers
  # g++ 12 reports false positives for these inside libstdc++ (GCC bugs 105329 and 105562).
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized>
  $<$<BOOL:${HONE_WARNINGS_AS_ERRORS}>:-Werror>)

# Builds every source under the current folder into the static library hone_<name>.
function(hone_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(hone_${name} STATIC ${sources})
  target_link_libraries(hone_${name} PUBLIC hone_options)
endfunction()

# Generates <name>_generated.h from a FlatBuffers schema, for the sources of `target` alone.
function(hone_flatbuffers target schema)
  find_program(FLATC flatc REQUIRED)
  get_filename_component(name ${schema} NAME_WE)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/generated)
  add_custom_command(OUTPUT ${folder}/${name}_generated.h DEPENDS ${schema}
    COMMAND ${FLATC} --cpp --scoped-enums -o ${folder} ${CMAKE_CURRENT_SOURCE_DIR}/${schema})
  target_sources(${target} PRIVATE ${folder}/${name}_generated.h)
  target_include_directories(${target} SYSTEM PRIVATE ${folder})
endfunction()
