add_compile_options(-O1)

add_executable(check_graph graphs/check_graph.cpp)
target_link_libraries(check_graph PRIVATE random_kernels)

find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)
add_library(parsers STATIC parsers/parsers.cpp parsers/wire.cpp parsers/mutate_model.cpp)
target_link_libraries(parsers PUBLIC random_kernels hone_tracker PRIVATE onnx_proto)
target_compile_definitions(parsers PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

add_executable(test_parsers parsers/parsers_test.cpp)
target_link_libraries(test_parsers PRIVATE parsers GTest::gtest_main)
gtest_discover_tests(test_parsers DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 120)

# Only scripts/sanitize builds it, with Clang.
add_executable(fuzz_parser EXCLUDE_FROM_ALL parsers/libfuzzer.cpp)
target_link_libraries(fuzz_parser PRIVATE parsers -fsanitize=fuzzer)

set_target_properties(check_graph test_parsers fuzz_parser PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
