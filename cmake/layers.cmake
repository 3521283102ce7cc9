# The warnings and include root that all of Hone's code is built with.
add_library(hone_options INTERFACE)
target_include_directories(hone_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(hone_options INTERFACE
  -fPIC -Wall -Wextra -Wshadow -Wno-missing-field-initializers
  # g++ 12 reports false positives for these inside libstdc++ (GCC bugs 105329 and 105562).
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized>
  # Clang reports libstdc++ 12's own use of a deprecated function in std::stable_sort.
  $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>
  $<$<BOOL:${HONE_WARNINGS_AS_ERRORS}>:-Werror>)

if(HONE_SANITIZE)
  # Generated kernels carry no mark of their type for the "function" check to read.
  target_compile_options(hone_options INTERFACE -fsanitize=${HONE_SANITIZE} -fno-sanitize=function
    -fno-sanitize-recover=all -O1 -gline-tables-only -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  target_link_options(hone_options INTERFACE -fsanitize=${HONE_SANITIZE})
endif()

# Makes the target `name`, which precompiles cmake/<name>.h for others to REUSE_FROM. Those must
# agree with it on -fPIC and on whether they are optimised. scripts/lint does the same for clang-tidy.
function(hone_precompile name)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${name}.cpp CONTENT "")
  add_library(${name} OBJECT ${PROJECT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PRIVATE hone_options fmt::fmt ${ARGN})
  target_precompile_headers(${name} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/${name}.h)
endfunction()
hone_precompile(library_headers)

# Builds the sources under the current folder, but for public/, into the static library hone_<name>.
function(hone_layer name)
  file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "^public/")
  add_library(hone_${name} STATIC ${sources})
  target_link_libraries(hone_${name} PUBLIC hone_options)
  target_precompile_headers(hone_${name} REUSE_FROM library_headers)
endfunction()

# Builds a folder and a layer into a shared library that exports only what its exports.map lists.
# Users' projects know it as hone::<name>.
function(hone_public_library name folder layer file soversion)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  set(target hone_${name}_library)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/exports.map)
  add_library(${target} SHARED ${sources})
  add_library(hone::${name} ALIAS ${target})
  target_link_libraries(${target} PRIVATE ${layer})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports})
  if(NOT HONE_SANITIZE)  # A sanitizer's own functions are in the program.
    target_link_options(${target} PRIVATE LINKER:-z,defs)
  endif()
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} OUTPUT_NAME ${file}
    SOVERSION ${soversion} LINK_DEPENDS ${exports} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endfunction()

# Generates <name>_generated.h from each FlatBuffers schema, for the sources of `target` alone. With
# OBJECT_API the headers also hold a plain struct for each table, and the target's users see them.
function(hone_flatbuffers target)
  cmake_parse_arguments(PARSE_ARGV 1 arg OBJECT_API "" "")
  find_program(FLATC flatc REQUIRED)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/generated)
  set(flags --cpp --scoped-enums)
  set(scope PRIVATE)
  if(arg_OBJECT_API)
    list(APPEND flags --gen-object-api --gen-compare --reflect-types)
    set(scope PUBLIC)
  endif()
  foreach(schema IN LISTS arg_UNPARSED_ARGUMENTS)
    get_filename_component(name ${schema} NAME_WE)
    add_custom_command(OUTPUT ${folder}/${name}_generated.h DEPENDS ${schema}
      COMMAND ${FLATC} ${flags} -o ${folder} ${CMAKE_CURRENT_SOURCE_DIR}/${schema})
    target_sources(${target} PRIVATE ${folder}/${name}_generated.h)
  endforeach()
  target_include_directories(${target} SYSTEM ${scope} ${folder})
endfunction()

# Defines C functions that a static library refers to, in place of a library that Hone does not need.
# Each is the one statement `action`.
function(hone_leave_out target what action)
  set(text "")
  foreach(name IN LISTS ARGN)
    string(APPEND text "void ${name}(void) { ${action}; }\n")
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/without_${what}.c)
  file(CONFIGURE OUTPUT ${source} CONTENT "${text}")
  target_sources(${target} PRIVATE ${source})
endfunction()
