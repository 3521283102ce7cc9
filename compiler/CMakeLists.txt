hone_layer(compiler)
target_link_libraries(hone_compiler PUBLIC hone_runtime)
include(emit/llvm/llvm.cmake)
include(frontend/onnx.cmake)
