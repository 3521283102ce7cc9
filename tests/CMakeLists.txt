find_package(GTest REQUIRED)
include(GoogleTest)

# Unoptimised tests compile in half the time, and the work is done in the libraries.
hone_precompile(test_headers GTest::gmock)
target_compile_options(test_headers PRIVATE -O0)

# Builds the tests under tests/<folder> into one program that links the libraries named after it.
function(hone_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  string(REPLACE "/" "_" name "test_${folder}")
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${ARGN} fmt::fmt GTest::gmock GTest::gtest_main)
  target_compile_options(${name} PRIVATE -O0)
  target_precompile_headers(${name} REUSE_FROM test_headers)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  # With a lock of its own, it waits neither for other tests nor for the user's tuners.
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST
    PROPERTIES TIMEOUT 120 ENVIRONMENT HONE_LOCK_FILE=${CMAKE_CURRENT_BINARY_DIR}/${name}.lock
    ENVIRONMENT_MODIFICATION HONE_MEASURE_PRICES=set:0)
endfunction()

hone_tests(runtime hone_runtime)
hone_tests(database hone_database)
hone_tests(tracker hone_tracker hone_runners)
# The simulation does much of its work in the test itself.
set_source_files_properties(tracker/simulation_test.cpp PROPERTIES
  COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)

# The runtime's tests have no compiler, so they run these hand-written kernels.
add_library(fixture_kernels MODULE fixtures/kernels.cpp)
target_link_libraries(fixture_kernels PRIVATE hone_options)
add_dependencies(test_runtime fixture_kernels)
target_compile_definitions(test_runtime PRIVATE FIXTURE_KERNELS="$<TARGET_FILE:fixture_kernels>")

foreach(folder kernel ops frontend passes schedule loops module)
  hone_tests(compiler/${folder} hone_compiler)
endforeach()

add_library(random_kernels STATIC compiler/random/random_kernels.cpp compiler/random/run_kernel.cpp
  compiler/random/emulate_arm.cpp compiler/random/odd_inputs.cpp compiler/random/winograd_cases.cpp
  compiler/random/random_procedures.cpp)
target_link_libraries(random_kernels PUBLIC hone_compiler hone_runners GTest::gtest)
target_compile_options(random_kernels PRIVATE -O0)
target_precompile_headers(random_kernels REUSE_FROM test_headers)
hone_tests(compiler/backends/cpu random_kernels)

# With these two, the tests run Arm's kernels on another architecture.
find_program(ARM_COMPILER aarch64-linux-gnu-g++)
find_program(ARM_EMULATOR qemu-aarch64)
set(arm_command "")
if(ARM_COMPILER AND ARM_EMULATOR)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/fixtures/call_kernel.cpp)
  add_custom_command(OUTPUT call_arm_kernel DEPENDS ${source}
    COMMAND ${ARM_COMPILER} -std=c++20 -I ${PROJECT_SOURCE_DIR} ${source} -o call_arm_kernel)
  target_sources(random_kernels PRIVATE call_arm_kernel)
  set(arm_command "${ARM_EMULATOR}" -L /usr/aarch64-linux-gnu "${CMAKE_CURRENT_BINARY_DIR}/call_arm_kernel")
  list(TRANSFORM arm_command REPLACE ".+" "\"\\0\"")
  list(JOIN arm_command "," arm_command)
endif()
set_source_files_properties(compiler/random/emulate_arm.cpp PROPERTIES
  COMPILE_DEFINITIONS "ARM_COMMAND=${arm_command}")
# This puts its source among the compile commands, for clang-tidy.
add_executable(call_kernel EXCLUDE_FROM_ALL fixtures/call_kernel.cpp)
target_link_libraries(call_kernel PRIVATE hone_options)

add_library(crashing_llvm MODULE fixtures/crashing_llvm.cpp)
find_package(LLVM CONFIG REQUIRED)
target_include_directories(crashing_llvm SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(crashing_llvm PRIVATE hone_options LLVM)
target_compile_options(crashing_llvm PRIVATE -O0)
set_target_properties(crashing_llvm PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

target_compile_definitions(test_compiler_frontend PRIVATE EXAMPLES="${PROJECT_SOURCE_DIR}/examples")

hone_tests(compiler/backends/gpu hone_runners random_kernels)

# PoCL runs a block's threads in turn, which hides a missing barrier. Oclgrind reports one, but exits
# with 0 either way.
set(oclgrind oclgrind --data-races --check-api $<TARGET_FILE:test_compiler_backends_gpu>)
add_test(NAME Oclgrind.FindsNoFault
  COMMAND ${oclgrind} --gtest_filter=*ThreadsCooperate:*DoubleBuffers*:*OutOfRange*:RandomGpu*)
set_tests_properties(Oclgrind.FindsNoFault PROPERTIES ENVIRONMENT "HONE_FIRST_SEED=100;HONE_SEEDS=12"
  FAIL_REGULAR_EXPRESSION "data race|Invalid |divergence|[Ee]rror|ERROR")
add_test(NAME Oclgrind.FindsALostBarrier
  COMMAND ${oclgrind} --gtest_filter=*LoseABarrier --gtest_also_run_disabled_tests)
set_tests_properties(Oclgrind.FindsALostBarrier PROPERTIES PASS_REGULAR_EXPRESSION "data race")

# The layers report on standard output, and the program goes on.
add_test(NAME Vulkan.PassesValidation
  COMMAND test_compiler_backends_gpu --gtest_filter=GpuKernels.*:*Barriers:RandomGpu*)
set_tests_properties(Vulkan.PassesValidation PROPERTIES TIMEOUT 120
  FAIL_REGULAR_EXPRESSION "Validation (Error|Warning)"
  ENVIRONMENT "HONE_TEST_DEVICE=vulkan;HONE_FIRST_SEED=210;HONE_SEEDS=16;VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation;VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT")

add_library(fake_sysfs MODULE fixtures/fake_sysfs.cpp)
target_link_libraries(fake_sysfs PRIVATE ${CMAKE_DL_LIBS})

# The PTX interpreter runs whole models, so it is optimised in every build.
file(GLOB sources CONFIGURE_DEPENDS ptx/machine/*.cpp ptx/instructions/*.cpp ptx/text/*.cpp)
add_library(ptx_interpreter STATIC ${sources})
target_link_libraries(ptx_interpreter PUBLIC hone_options fmt::fmt)
target_compile_options(ptx_interpreter PRIVATE -O2 -ffp-contract=off -fvisibility=hidden)
hone_tests(ptx/self ptx_interpreter)

file(GLOB sources CONFIGURE_DEPENDS fixtures/fake_cuda/*.cpp)
add_library(fake_cuda SHARED ${sources})
target_link_libraries(fake_cuda PRIVATE ptx_interpreter)
target_compile_options(fake_cuda PRIVATE -O0 -fvisibility=hidden)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/fake_cuda)
add_dependencies(test_compiler_backends_gpu fake_cuda)
set_source_files_properties(compiler/backends/gpu/on_gpu.cpp PROPERTIES
  COMPILE_DEFINITIONS FAKE_CUDA="$<TARGET_FILE:fake_cuda>")

# The tests of any GPU again, on interpreted ones. Each draws other random cases.
function(hone_interpreted_tests capability filter)
  add_test(NAME Interpreted.sm_${capability}
    COMMAND test_compiler_backends_gpu --gtest_filter=${filter})
  set_tests_properties(Interpreted.sm_${capability} PROPERTIES TIMEOUT 120
    ENVIRONMENT "HONE_TEST_DEVICE=sm_${capability};HONE_FIRST_SEED=${capability}000")
endfunction()
hone_interpreted_tests(75 GpuKernels.*:RandomGpu*)
hone_interpreted_tests(80 GpuWinograd.*)
hone_interpreted_tests(90 GpuKernels.*:RandomGpu*)

find_path(CUDA_HEADER_FOLDER cuda.h HINTS /usr/local/cuda/include)
if(CUDA_HEADER_FOLDER)
  set_source_files_properties(runtime/cuda_calls_test.cpp PROPERTIES
    COMPILE_OPTIONS "-isystem;${CUDA_HEADER_FOLDER}")
endif()

find_path(HIP_HEADER_FOLDER hip/hip_runtime_api.h
  HINTS ${PROJECT_BINARY_DIR}/hip/usr/include /opt/rocm/include)
if(HIP_HEADER_FOLDER)
  set_source_files_properties(runtime/hip_calls_test.cpp PROPERTIES
    COMPILE_OPTIONS "-isystem;${HIP_HEADER_FOLDER}")
endif()

add_library(fake_hip SHARED fixtures/fake_hip.cpp)
target_link_libraries(fake_hip PRIVATE hone_options)
target_compile_options(fake_hip PRIVATE -O0)
set_target_properties(fake_hip PROPERTIES OUTPUT_NAME amdhip64 SUFFIX .so.7
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/fake_hip)

# The example plug-in. One test also builds it as its own project.
file(GLOB sources CONFIGURE_DEPENDS ../examples/accelerator/*.cpp)
add_library(npu_objects OBJECT ${sources})
target_link_libraries(npu_objects PUBLIC hone_options)
target_include_directories(npu_objects PUBLIC ${PROJECT_SOURCE_DIR}/include)
add_library(npu MODULE)
target_link_libraries(npu PRIVATE npu_objects)
set_target_properties(npu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
hone_tests(accelerator npu_objects)

hone_tests(runners/trial hone_runners hone_compiler)
hone_tests(tuner hone_tuner)
hone_tests(session replaying)

add_library(replaying STATIC replay/drive.cpp replay/judge.cpp replay/record.cpp
  replay/recorded_problem.cpp replay/recording.cpp replay/table_problem.cpp replay/train.cpp)
target_compile_definitions(replaying PUBLIC RECORDINGS="${CMAKE_CURRENT_SOURCE_DIR}/replay")
target_link_libraries(replaying PUBLIC hone_session PRIVATE z xgboost)
target_compile_options(replaying PRIVATE -O1)
target_precompile_headers(replaying REUSE_FROM library_headers)
add_executable(replay replay/main.cpp)
target_link_libraries(replay PRIVATE replaying)
target_precompile_headers(replay REUSE_FROM library_headers)
set_target_properties(replay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(fleet_load stress/fleet_load.cpp)
target_link_libraries(fleet_load PRIVATE hone_session)

hone_tests(public hone_options hone::runtime hone::tuning fake_cuda)
# The tests build these against an installed Hone. This only tells clang-tidy their flags.
add_executable(tune_and_run EXCLUDE_FROM_ALL ../examples/embed/tune_and_run.cpp)
target_link_libraries(tune_and_run PRIVATE hone::runtime hone::tuning)
add_executable(build_program EXCLUDE_FROM_ALL ../examples/embed/build_program.cpp)
target_link_libraries(build_program PRIVATE hone::runtime hone::compiler)

add_subdirectory(fuzz)
