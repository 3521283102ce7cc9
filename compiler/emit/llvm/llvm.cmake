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
if(NOT HONE_SELF_CONTAINED)
  target_link_libraries(hone_compiler PRIVATE ${LLD_ELF} ${LLD_COMMON} LLVM z zstd)
  return()
endif()

# Only the back ends that Hone uses are linked. lld starts them all, so the others do nothing.
set(backends X86 AArch64 NVPTX AMDGPU)
file(GLOB archives ${LLVM_LIBRARY_DIR}/libLLVM*.a)
set(unused ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM unused ${backends})
set(starters "")
foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
  list(TRANSFORM unused REPLACE ".+" "LLVMInitialize\\0${part}" OUTPUT_VARIABLE names)
  list(APPEND starters ${names})
endforeach()
add_library(llvm_left_out STATIC)
hone_leave_out(llvm_left_out backends "return" ${starters})
# Only link-time optimisation would load Polly.
hone_leave_out(llvm_left_out polly "__builtin_trap()" _Z18getPollyPluginInfov)
list(JOIN archives "," archives)
target_link_libraries(hone_compiler PRIVATE
  "$<LINK_GROUP:RESCAN,${LLD_ELF},${LLD_COMMON},${archives}>" llvm_left_out z zstd)
