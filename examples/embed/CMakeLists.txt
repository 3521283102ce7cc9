# A project of its own, which uses an installed Hone.
cmake_minimum_required(VERSION 3.16)
project(embed LANGUAGES C CXX)

find_package(hone 0.1 REQUIRED)

add_executable(run_module run_module.c)
target_link_libraries(run_module PRIVATE hone::runtime)

add_executable(tune_and_run tune_and_run.cpp)
target_link_libraries(tune_and_run PRIVATE hone::runtime hone::tuning)

add_executable(build_program build_program.cpp)
target_link_libraries(build_program PRIVATE hone::runtime hone::compiler)
