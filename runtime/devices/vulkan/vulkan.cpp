#include "runtime/devices/vulkan/vulkan.h"

#include <algorithm>
#include <list>
#include <mutex>

#include "runtime/devices/gpu/stream.h"
#include "runtime/devices/vulkan/commands.h"

namespace hone::gpu {
namespace vulkan {
namespace {

constexpr size_t most_recordings = 32;
constexpr size_t staging_bytes = 8 << 20;

/// Every function waits for its work. The host needs a result whenever it is handed a list anyway.
class Queue : public Stream {
 public:
  explicit Queue(Context& context) : context_(&context), transfers_(context) {}

  void launch(const std::vector<Launch>& launches) override { time(launches); }

  std::chrono::nanoseconds time(const std::vector<Launch>& launches) override {
    const auto found = std::ranges::find(recordings_, launches, &Recording::launches);
    if (found != recordings_.end()) {
      recordings_.splice(recordings_.begin(), recordings_, found);
    } else {
      if (recordings_.size() == most_recordings) recordings_.pop_back();
      recordings_.emplace_front(*context_, launches, gathering_);
    }
    return recordings_.front().run();
  }

  void upload(Address to, std::span<const std::byte> from) override {
    in_pieces(from, [&](int64_t offset, std::span<const std::byte> piece) {
      std::ranges::copy(piece, staging_.on_host);
      copy(to + offset, staging_.address, std::ssize(piece));
    });
  }

  void download(std::span<std::byte> to, Address from) override {
    in_pieces(to, [&](int64_t offset, std::span<std::byte> piece) {
      copy(staging_.address, from + offset, std::ssize(piece));
      std::copy_n(staging_.on_host, piece.size(), piece.data());
    });
  }

  void copy(Address to, Address from, int64_t bytes) override {
    transfers_.record([&] { transfers_.copy(to, from, bytes); });
    context_->submit({transfers_.handle()});
  }

  void wait() override {}

 private:
  void in_pieces(auto bytes, const auto& transfer) {
    if (!staging_.owner) staging_ = context_->allocate(staging_bytes, Context::Place::host);
    for (size_t offset = 0; offset < bytes.size(); offset += staging_bytes)
      transfer(static_cast<int64_t>(offset),
               bytes.subspan(offset, std::min(staging_bytes, bytes.size() - offset)));
  }

  Context* context_;
  Commands transfers_;
  MappedMemory staging_;
  Gathering gathering_;
  std::list<Recording> recordings_;  ///< The one that ran last comes first.
};

class VulkanDevice : public Device {
 public:
  explicit VulkanDevice(VkPhysicalDevice physical) : context_(physical), transfers_(context_) {}

  const Target& target() const override { return context_.target(); }
  bool compiles_lazily() const override { return true; }

  Memory allocate(int64_t bytes) override {
    return context_.allocate(bytes, Context::Place::device);
  }
  MappedMemory allocate_mapped(int64_t bytes) override {
    return context_.allocate(bytes, Context::Place::host);
  }

  void upload(Address to, std::span<const std::byte> from) override {
    const std::lock_guard lock(mutex_);
    transfers_.upload(to, from);
  }
  void download(std::span<std::byte> to, Address from) override {
    const std::lock_guard lock(mutex_);
    transfers_.download(to, from);
  }
  void copy(Address to, Address from, int64_t bytes) override {
    const std::lock_guard lock(mutex_);
    transfers_.copy(to, from, bytes);
  }

  std::vector<Function> load(const std::string& code, const std::vector<std::string>& names,
                             const std::optional<std::string>& /*flags*/) override {
    std::vector<Function> functions;
    for (Shader& shader : unpack(code))
      functions.push_back(std::make_shared<LazyPipeline>(context_, std::move(shader)));
    if (functions.size() != names.size()) throw InputError("the module's SPIR-V is damaged");
    return functions;
  }

  std::unique_ptr<Stream> make_stream() override { return std::make_unique<Queue>(context_); }

 private:
  Context context_;
  std::mutex mutex_;
  Queue transfers_;
};

VkPhysicalDeviceProperties properties_of(VkPhysicalDevice device) {
  VkPhysicalDeviceProperties properties{};
  driver().vkGetPhysicalDeviceProperties(device, &properties);
  return properties;
}

std::vector<VkPhysicalDevice> all_devices() {
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "Hone",
                                      .apiVersion = VK_API_VERSION_1_1};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application};
  static VkInstance instance = nullptr;  // Its devices stay open until the process ends.
  if (instance == nullptr) {
    const int status = driver().vkCreateInstance.unchecked(&info, nullptr, &instance);
    if (status == VK_ERROR_INCOMPATIBLE_DRIVER) return {};
    if (status != VK_SUCCESS) fail("vkCreateInstance", status);
  }
  // The loader fails so if no driver has a device.
  if (uint32_t count = 0; driver().vkEnumeratePhysicalDevices.unchecked(
                              instance, &count, nullptr) == VK_ERROR_INITIALIZATION_FAILED)
    return {};
  auto devices = ask_list<VkPhysicalDevice>(driver().vkEnumeratePhysicalDevices, instance);
  std::erase_if(devices,
                [](auto each) { return properties_of(each).apiVersion < VK_API_VERSION_1_1; });
  std::ranges::stable_partition(devices, [](auto each) {
    return properties_of(each).deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU;
  });
  return devices;
}

}  // namespace
}  // namespace vulkan

std::unique_ptr<Device> open_vulkan(int number) {
  const std::vector<VkPhysicalDevice> devices = vulkan::all_devices();
  if (number >= std::ssize(devices))
    throw InputError("there is no vulkan:{}; Vulkan 1.1 finds {} here", number, devices.size());
  return std::make_unique<vulkan::VulkanDevice>(devices[number]);
}

}  // namespace hone::gpu
