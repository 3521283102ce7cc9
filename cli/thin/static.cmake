# The thin runner needs only the C library. These archives come before the shared libraries that
# the layers name, and those are then dropped.
foreach(name zmq sodium seccomp pgm bsd md)
  find_library(${name}_archive lib${name}.a REQUIRED)
endforeach()
target_link_options(hone-runner PRIVATE -static-libstdc++ -static-libgcc
  LINKER:--as-needed,--gc-sections
  LINKER:--whole-archive,${zmq_archive},${sodium_archive},${seccomp_archive},--no-whole-archive)
target_link_libraries(hone-runner PRIVATE ${pgm_archive} ${bsd_archive} ${md_archive})

# Debian's ZeroMQ can use Kerberos and NORM. Hone asks for neither.
execute_process(COMMAND ${CMAKE_NM} --undefined-only --just-symbols ${zmq_archive}
  OUTPUT_VARIABLE undefined ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" ";" undefined "${undefined}")
list(FILTER undefined INCLUDE REGEX "^(gss_|GSS_|Norm|NORM_)")
list(REMOVE_DUPLICATES undefined)
hone_leave_out(hone-runner transports "__builtin_trap()" ${undefined})

# fmt comes with no archive, but its headers hold all of it.
target_sources(hone-runner PRIVATE thin/formatting.cpp)
set_source_files_properties(thin/formatting.cpp PROPERTIES COMPILE_OPTIONS
  "-ffunction-sections;-Wno-ignored-optimization-argument;$<IF:$<CXX_COMPILER_ID:GNU>,-fkeep-inline-functions,-femit-all-decls>")
