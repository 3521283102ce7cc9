# Gives hone::runtime and, unless Hone was built with HONE_THIN, hone::tuning.
include(${CMAKE_CURRENT_LIST_DIR}/hone-targets.cmake)
