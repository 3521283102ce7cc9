# glslang compiles GLSL to SPIR-V, and SPIRV-Cross translates that for Metal.
foreach(package SPIRV-Tools-opt SPIRV-Tools-link glslang spirv_cross_core spirv_cross_glsl spirv_cross_msl)
  find_package(${package} CONFIG REQUIRED)
endforeach()
target_link_libraries(hone_compiler PRIVATE glslang::SPIRV glslang::glslang-default-resource-limits
  spirv-cross-msl)
if(HONE_SANITIZE)  # glslang is built without the type information that this check reads.
  set_source_files_properties(emit/spirv/emit_spirv.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=vptr)
endif()
