#include "runtime/devices/vulkan/pipeline.h"

#include <algorithm>

namespace hone::gpu::vulkan {

Pipeline::Pipeline(const Context& context, const Shader& shader)
    : bindings(shader.bindings), alarm(shader.alarm), last_binding(alarm) {
  for (const uint32_t binding : bindings) last_binding = std::max(last_binding, binding);
  std::vector<VkDescriptorSetLayoutBinding> described;
  for (uint32_t binding = 0; binding <= last_binding; ++binding)
    described.push_back({binding, type_of_binding(binding), 1, VK_SHADER_STAGE_COMPUTE_BIT});
  set_layout = context.create(
      driver().vkCreateDescriptorSetLayout, driver().vkDestroyDescriptorSetLayout,
      VkDescriptorSetLayoutCreateInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                      .bindingCount = last_binding + 1,
                                      .pBindings = described.data()});
  VkDescriptorSetLayout set = set_layout.get();
  const VkPushConstantRange first_block{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(uint32_t)};
  layout = context.create(
      driver().vkCreatePipelineLayout, driver().vkDestroyPipelineLayout,
      VkPipelineLayoutCreateInfo{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                 .setLayoutCount = 1,
                                 .pSetLayouts = &set,
                                 .pushConstantRangeCount = 1,
                                 .pPushConstantRanges = &first_block});
  const Owned<VkShaderModule> module =
      context.create(driver().vkCreateShaderModule, driver().vkDestroyShaderModule,
                     VkShaderModuleCreateInfo{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                              .codeSize = shader.spirv.size() * sizeof(uint32_t),
                                              .pCode = shader.spirv.data()});
  const auto compile = [](VkDevice device, auto... rest) {
    if (const int status = driver().vkCreateComputePipelines.unchecked(device, nullptr, 1, rest...))
      throw CodeRejected("the driver cannot compile a kernel: Vulkan error {}", status);
  };
  pipeline =
      context.create(compile, driver().vkDestroyPipeline,
                     VkComputePipelineCreateInfo{
                         .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                         .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                   .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                   .module = module.get(),
                                   .pName = "main"},
                         .layout = layout.get()});
}

}  // namespace hone::gpu::vulkan
