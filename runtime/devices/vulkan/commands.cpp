#include "runtime/devices/vulkan/commands.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

namespace hone::gpu::vulkan {
namespace {

/// A phone's driver takes a submission of half a second for a hang.
constexpr size_t launches_in_a_part = 16;

const Pipeline& pipeline_of(const Launch& launch) {
  return static_cast<const LazyPipeline*>(launch.function.get())->get();
}

int64_t argument_bytes(const Launch& launch) {
  return padded(
      static_cast<int64_t>((launch.buffers.size() + launch.sizes.size()) * sizeof(uint32_t)));
}

bool is_gathered(const Launch& launch, size_t buffer) {
  const std::vector<uint32_t>& bindings = pipeline_of(launch).bindings;
  return std::ranges::count(bindings, bindings.at(buffer)) > 1;
}

int64_t gathered_bytes(const Launch& launch) {
  int64_t bytes = 0;
  for (size_t i = 0; i < launch.buffers.size(); ++i)
    bytes += is_gathered(launch, i) ? padded(launch.buffer_bytes[i]) : 0;
  return bytes;
}

}  // namespace

Commands::Commands(Context& context)
    : context_(&context),
      pool_(context.create(
          driver().vkCreateCommandPool, driver().vkDestroyCommandPool,
          VkCommandPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                  .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                  .queueFamilyIndex = context.queue_family()})) {
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = pool_.get(),
                                         .commandBufferCount = 1};
  driver().vkAllocateCommandBuffers(context.device(), &info, &handle_);
}

void Commands::record(const std::function<void()>& add) const {
  const VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  driver().vkBeginCommandBuffer(handle_, &info);
  add();
  driver().vkEndCommandBuffer(handle_);
}

void Commands::barrier() const {
  constexpr VkPipelineStageFlags work =
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  constexpr VkAccessFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  const VkMemoryBarrier all{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                            .srcAccessMask = writes,
                            .dstAccessMask = writes | VK_ACCESS_SHADER_READ_BIT |
                                             VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_HOST_READ_BIT};
  driver().vkCmdPipelineBarrier(handle_, work, work | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &all, 0,
                                nullptr, 0, nullptr);
}

void Commands::copy(Address to, Address from, int64_t bytes) const {
  const VkBufferCopy region{static_cast<VkDeviceSize>(from.offset),
                            static_cast<VkDeviceSize>(to.offset), static_cast<VkDeviceSize>(bytes)};
  driver().vkCmdCopyBuffer(handle_, context_->buffer_at(from), context_->buffer_at(to), 1, &region);
  barrier();
}

Recording::Recording(Context& context, std::vector<Launch> launches, Gathering& gathering)
    : context_(&context), launches_(std::move(launches)) {
  allocate(gathering);
  int64_t offset = 0;
  for (size_t first = 0; first == 0 || first < launches_.size(); first += launches_in_a_part) {
    const size_t end = std::min(first + launches_in_a_part, launches_.size());
    const Commands& part = parts_.emplace_back(context);
    const auto stamp = [&](uint32_t number) {
      if (!context.has_timestamps()) return;
      driver().vkCmdResetQueryPool(part.handle(), timestamps_.get(), number, 1);
      driver().vkCmdWriteTimestamp(part.handle(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                   timestamps_.get(), number);
    };
    part.record([&] {
      if (first == 0) stamp(0);
      for (size_t i = first; i < end; ++i) {
        add(part, launches_[i], offset);
        offset += argument_bytes(launches_[i]);
      }
      if (end == launches_.size()) stamp(1);
    });
  }
}

void Recording::allocate(Gathering& gathering) {
  int64_t bytes = 0;
  int64_t most_gathered = 0;
  const auto sets = static_cast<uint32_t>(launches_.size());
  std::array<VkDescriptorPoolSize, 2> counts{{{type_of_binding(0), sets}, {type_of_binding(1), 1}}};
  for (const Launch& launch : launches_) {
    bytes += argument_bytes(launch);
    most_gathered = std::max(most_gathered, gathered_bytes(launch));
    counts[1].descriptorCount += pipeline_of(launch).last_binding;
  }
  arguments_ = context_->allocate(bytes, Context::Place::host);
  if (std::ranges::any_of(launches_,
                          [](const Launch& each) { return pipeline_of(each).alarm > 0; })) {
    alarm_ = context_->allocate(sizeof(uint32_t), Context::Place::host);
    *alarm_.on_host = {};
  }
  if (most_gathered > gathering.bytes) {
    const int64_t grown = std::max(most_gathered, 2 * gathering.bytes);
    gathering = {context_->allocate(grown, Context::Place::device), grown};
  }
  gathered_ = gathering.memory;
  descriptors_ = context_->create(
      driver().vkCreateDescriptorPool, driver().vkDestroyDescriptorPool,
      VkDescriptorPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                 .maxSets = sets,
                                 .poolSizeCount = counts.size(),
                                 .pPoolSizes = counts.data()});
  timestamps_ =
      context_->create(driver().vkCreateQueryPool, driver().vkDestroyQueryPool,
                       VkQueryPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                             .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                             .queryCount = 2});
}

VkDescriptorSet Recording::describe(const Pipeline& pipeline,
                                    const std::vector<VkDescriptorBufferInfo>& ranges) const {
  VkDescriptorSetLayout layout = pipeline.set_layout.get();
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = descriptors_.get(),
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = &layout};
  VkDescriptorSet set = nullptr;
  driver().vkAllocateDescriptorSets(context_->device(), &info, &set);
  // Code computes its indices in 32 bits, with a sign.
  const VkDeviceSize most = std::min<uint32_t>(context_->limits().maxStorageBufferRange, INT32_MAX);
  for (uint32_t binding = 0; binding < ranges.size(); ++binding) {
    if (ranges[binding].range > most) {
      throw InputError("a kernel takes a tensor of {} bytes, and this GPU's limit is {}",
                       ranges[binding].range, most);
    }
    const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                     .dstSet = set,
                                     .dstBinding = binding,
                                     .descriptorCount = 1,
                                     .descriptorType = type_of_binding(binding),
                                     .pBufferInfo = &ranges[binding]};
    driver().vkUpdateDescriptorSets(context_->device(), 1, &write, 0, nullptr);
  }
  return set;
}

void Recording::add(const Commands& part, const Launch& launch, int64_t offset) const {
  const Pipeline& pipeline = pipeline_of(launch);
  std::vector<VkDescriptorBufferInfo> ranges(pipeline.last_binding + 1);
  // No device asks for more than `alignment`, and allocations are multiples of it.
  const auto bind = [&](uint32_t binding, Address start, int64_t bytes) {
    const int64_t lead = start.offset % alignment;
    ranges[binding] = {context_->buffer_at(start), static_cast<VkDeviceSize>(start.offset - lead),
                       static_cast<VkDeviceSize>(padded(lead + bytes))};
    return lead;
  };
  bind(0, arguments_.address + offset, argument_bytes(launch));
  if (pipeline.alarm > 0) bind(pipeline.alarm, alarm_.address, sizeof(uint32_t));
  std::vector<uint32_t> words;
  int64_t filled = 0;
  for (size_t i = 0; i < launch.buffers.size(); ++i) {
    const int64_t bytes = launch.buffer_bytes[i];
    if (!is_gathered(launch, i)) {
      words.push_back(bind(pipeline.bindings[i], launch.buffers[i], bytes));
      continue;
    }
    if (bytes > 0) part.copy(gathered_.address + filled, launch.buffers[i], bytes);
    words.push_back(std::exchange(filled, filled + padded(bytes)));
    bind(pipeline.bindings[i], gathered_.address, filled);
  }
  words.insert(words.end(), launch.sizes.begin(), launch.sizes.end());
  std::ranges::copy(std::as_bytes(std::span(words)), arguments_.on_host + offset);

  VkCommandBuffer commands = part.handle();
  VkDescriptorSet set = describe(pipeline, ranges);
  driver().vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.pipeline.get());
  driver().vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout.get(),
                                   0, 1, &set, 0, nullptr);
  const int64_t most_blocks = context_->limits().maxComputeWorkGroupCount[0];
  for (int64_t first = 0; first < launch.blocks; first += most_blocks) {
    const auto word = static_cast<uint32_t>(first);
    driver().vkCmdPushConstants(commands, pipeline.layout.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                sizeof word, &word);
    driver().vkCmdDispatch(commands, std::min(most_blocks, launch.blocks - first), 1, 1);
    part.barrier();
  }
}

std::chrono::nanoseconds Recording::run() const {
  std::vector<VkCommandBuffer> handles;
  for (const Commands& part : parts_) handles.push_back(part.handle());
  const auto start = std::chrono::steady_clock::now();
  context_->submit(handles);
  if (alarm_.on_host != nullptr && std::exchange(*alarm_.on_host, {}) != std::byte{})
    throw InputError("a thread's loops make over 65,535 iterations, which is this driver's limit");
  if (!context_->has_timestamps()) return std::chrono::steady_clock::now() - start;
  std::array<uint64_t, 2> stamps{};
  driver().vkGetQueryPoolResults(context_->device(), timestamps_.get(), 0, stamps.size(),
                                 sizeof stamps, stamps.data(), sizeof(uint64_t),
                                 VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
  return std::chrono::nanoseconds(std::llround(context_->nanoseconds(stamps[0], stamps[1])));
}

}  // namespace hone::gpu::vulkan
