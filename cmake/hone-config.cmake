# Gives hone::runtime and, unless Hone was built with HONE_THIN, hone::tuning and hone::compiler.
find_package(fmt QUIET)  # Only hone::compiler needs it.
include(${CMAKE_CURRENT_LIST_DIR}/hone-targets.cmake)
