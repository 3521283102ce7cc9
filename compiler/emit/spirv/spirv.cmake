# glslang compiles GLSL to SPIR-V, and SPIRV-Cross translates that for Metal.
foreach(package SPIRV-Tools-opt SPIRV-Tools-link glslang spirv_cross_core spirv_cross_glsl spirv_cross_msl)
  find_package(${package} CONFIG REQUIRED)
endforeach()
target_link_libraries(hone_compiler PRIVATE glslang::SPIRV glslang::glslang-default-resource-limits
  spirv-cross-msl)
