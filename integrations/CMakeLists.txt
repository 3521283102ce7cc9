# The provider needs only ONNX Runtime's headers, of 1.24 or later. scripts/build fetches them.
find_path(ONNXRUNTIME_HEADERS onnxruntime_ep_c_api.h
  HINTS ${PROJECT_BINARY_DIR}/onnxruntime/include ${PROJECT_SOURCE_DIR}/build/onnxruntime/include
  PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(NOT ONNXRUNTIME_HEADERS)
  message(WARNING "The provider for ONNX Runtime is left out; set ONNXRUNTIME_HEADERS to build it")
  return()
endif()

add_compile_options(-O1)
hone_public_library(onnxruntime onnxruntime hone_tuning_library hone-onnxruntime 0)
target_link_libraries(hone_onnxruntime_library PRIVATE hone_options fmt::fmt)
target_include_directories(hone_onnxruntime_library SYSTEM PRIVATE ${ONNXRUNTIME_HEADERS})
target_compile_definitions(hone_onnxruntime_library PRIVATE
  ORT_API_MANUAL_INIT HONE_VERSION="${PROJECT_VERSION}")
set_property(TARGET hone_onnxruntime_library PROPERTY SOVERSION)  # Programs name it by its path.
set_target_properties(hone_onnxruntime_library PROPERTIES INSTALL_RPATH $ORIGIN)
