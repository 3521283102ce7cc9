# LLVM generates code and lld links it. Only emit/ sees their headers.
find_program(LLVM_CONFIG NAMES llvm-config-19 llvm-config REQUIRED)
execute_process(COMMAND ${LLVM_CONFIG} --cmakedir
  OUTPUT_VARIABLE llvm_cmake_dir OUTPUT_STRIP_TRAILING_WHITESPACE)
foreach(found LLVM_DIR LLD_ELF LLD_COMMON) # They must follow a change of LLVM_CONFIG.
  unset(${found} CACHE)
endforeach()
find_package(LLVM CONFIG REQUIRED HINTS ${llvm_cmake_dir})
if(LLVM_VERSION_MAJOR LESS 19)
  message(FATAL_ERROR "Hone needs LLVM 19 or newer, but ${LLVM_CONFIG} is of ${LLVM_PACKAGE_VERSION}")
endif()
find_library(LLD_ELF lldELF HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
find_library(LLD_COMMON lldCommon HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
target_include_directories(hone_compiler SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(hone_compiler PRIVATE ${LLD_ELF} ${LLD_COMMON} LLVM z zstd)
