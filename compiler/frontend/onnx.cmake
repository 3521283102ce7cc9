# Only ONNX's message classes are linked: its checker rejects files newer than itself.
find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)
target_link_libraries(hone_compiler PRIVATE onnx_proto)
