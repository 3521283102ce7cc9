hone_layer(compiler)
target_link_libraries(hone_compiler PUBLIC hone_runtime)
include(codegen/llvm.cmake)
include(frontend/onnx.cmake)
