# A project of its own. It needs only the headers of an installed Hone.
cmake_minimum_required(VERSION 3.16)
project(npu LANGUAGES CXX)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(hone 0.2 REQUIRED)

add_library(npu MODULE
  convolution.cpp instructions.cpp plugin.cpp queues.cpp simulator.cpp tiling.cpp)
target_link_libraries(npu PRIVATE hone::plugin)
target_compile_features(npu PRIVATE cxx_std_20)
set_target_properties(npu PROPERTIES CXX_VISIBILITY_PRESET hidden)
