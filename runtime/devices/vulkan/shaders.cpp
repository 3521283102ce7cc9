#include "runtime/devices/vulkan/shaders.h"

#include <cstring>

#include "runtime/base/error.h"

namespace hone::gpu::vulkan {
namespace {

void append(std::string& code, const std::vector<uint32_t>& words) {
  code.append(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t));
}

std::vector<uint32_t> take(std::string_view& code, size_t count) {
  if (count > code.size() / sizeof(uint32_t)) throw InputError("the module's SPIR-V is damaged");
  std::vector<uint32_t> words(count);
  code.remove_prefix(code.copy(reinterpret_cast<char*>(words.data()), count * sizeof(uint32_t)));
  return words;
}

}  // namespace

std::string pack(const std::vector<Shader>& shaders) {
  std::string code;
  for (const Shader& shader : shaders) {
    append(code, {shader.alarm});
    for (const std::vector<uint32_t>* list : {&shader.bindings, &shader.spirv}) {
      append(code, {static_cast<uint32_t>(list->size())});
      append(code, *list);
    }
  }
  return code;
}

std::vector<Shader> unpack(std::string_view code) {
  std::vector<Shader> shaders;
  while (!code.empty()) {
    Shader& shader = shaders.emplace_back();
    shader.alarm = take(code, 1)[0];
    for (std::vector<uint32_t>* list : {&shader.bindings, &shader.spirv})
      *list = take(code, take(code, 1)[0]);
  }
  return shaders;
}

}  // namespace hone::gpu::vulkan
