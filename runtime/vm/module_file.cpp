#include "runtime/vm/module_file.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <string_view>
#include <utility>

#include "manifest_generated.h"
#include "runtime/base/error.h"
#include "runtime/base/flat_vector.h"
#include "runtime/base/hash.h"
#include "runtime/base/huge_pages.h"
#include "runtime/target/json.h"
#include "runtime/vm/verify.h"

namespace hone::vm {
namespace {

static_assert(std::endian::native == std::endian::little);

using flatbuffers::FlatBufferBuilder;

constexpr std::string_view magic = "\x89HMOD\r\n\x1a";

/// The magic and the version keep their places in every version.
struct Header {
  std::array<char, magic.size()> signature{};
  uint64_t version = module_format_version;
  ContentHash checksum;  ///< Of all that follows it.
  uint64_t file_size = 0;
  uint64_t manifest_size = 0;
};
static_assert(sizeof(Header) == 48);

ContentHash checksum_of(std::string_view file) {
  return content_hash(file.substr(offsetof(Header, file_size)));
}

size_t aligned(size_t size) {
  return (size + buffer_alignment - 1) / buffer_alignment * buffer_alignment;
}

size_t start_of_data(const Header& header) {
  return aligned(sizeof(Header) + header.manifest_size);
}

// Writing. Strings and vectors are named before each table, or made by the `Direct` functions: the
// order in which arguments are evaluated would otherwise show in the bytes.

template <typename Item, typename Store>
auto store_each(FlatBufferBuilder& builder, const std::vector<Item>& items, Store store) {
  std::vector<decltype(store(builder, items[0]))> offsets;
  offsets.reserve(items.size());
  for (const Item& item : items) offsets.push_back(store(builder, item));
  return builder.CreateVector(offsets);
}

auto store_string(FlatBufferBuilder& builder, const std::string& text) {
  return builder.CreateString(text);
}

auto store_destination(FlatBufferBuilder& builder, const Destination& destination) {
  const auto name = builder.CreateString(destination.name);
  const auto shape = builder.CreateVector(destination.type.shape);
  return stored::CreateDestination(
      builder, destination.operand, name, static_cast<uint8_t>(destination.type.dtype), shape,
      destination.is_closure, destination.output, destination.default_weight);
}

template <typename Item>
const std::vector<Item>* unless_empty(const std::vector<Item>& items) {
  return items.empty() ? nullptr : &items;
}

auto store_variant(FlatBufferBuilder& builder, const Variant& variant) {
  return stored::CreateVariantDirect(
      builder, variant.kernel, &variant.inputs, &variant.extents, unless_empty(variant.offsets),
      variant.is_exact, unless_empty(variant.least_extents), unless_empty(variant.most_extents));
}

auto store_instruction(FlatBufferBuilder& builder, const Instruction& instruction) {
  const auto args = builder.CreateVector(instruction.args);
  const auto results = store_each(builder, instruction.results, store_destination);
  const auto text = builder.CreateString(instruction.text);
  const auto sizes = builder.CreateVector(instruction.sizes);
  const auto variants = store_each(builder, instruction.variants, store_variant);
  const auto extents = builder.CreateVector(instruction.extents);
  return stored::CreateInstruction(builder, static_cast<uint8_t>(instruction.opcode), args, results,
                                   instruction.index, instruction.flag, text, sizes, variants,
                                   extents);
}

auto store_size_nodes(FlatBufferBuilder& builder, const SizeTable& sizes) {
  std::vector<stored::SizeNode> nodes;
  nodes.reserve(sizes.nodes.size());
  for (const SizeNode& node : sizes.nodes)
    nodes.emplace_back(static_cast<uint8_t>(node.op), node.a, node.b);
  return builder.CreateVectorOfStructs(nodes);
}

auto store_function(FlatBufferBuilder& builder, const Function& function) {
  const auto name = builder.CreateString(function.name);
  const auto parameters = store_each(builder, function.parameters, store_destination);
  const auto results = store_each(builder, function.results, store_destination);
  const auto variables = store_each(builder, function.sizes.variables, store_string);
  const auto nodes = store_size_nodes(builder, function.sizes);
  const auto code = store_each(builder, function.code, store_instruction);
  std::vector<stored::Cache> each_cache;
  for (const auto& [parameter, result, axis] : function.caches)
    each_cache.emplace_back(parameter, result, axis);
  const auto caches = each_cache.empty() ? 0 : builder.CreateVectorOfStructs(each_cache);
  return stored::CreateFunction(builder, name, parameters, results, variables, nodes,
                                function.register_count, code, caches, function.capacity);
}

auto store_tensor_map(FlatBufferBuilder& builder, const GpuTensorMap& map) {
  return stored::CreateGpuTensorMapDirect(builder, map.buffer, map.element_bytes, &map.extents,
                                          &map.strides, &map.box);
}

auto store_foreign_call(FlatBufferBuilder& builder, const gpu::ForeignCall& call) {
  const std::vector<int64_t> grid(call.grid.begin(), call.grid.end());
  const std::vector<int64_t> block(call.block.begin(), call.block.end());
  std::vector<stored::ForeignArgument> arguments;
  for (const auto& [buffer, bytes, bits] : call.arguments)
    arguments.emplace_back(buffer, bytes, bits);
  return stored::CreateForeignCallDirect(builder, &grid, &block, &arguments);
}

auto store_launch(FlatBufferBuilder& builder, const GpuLaunch& launch) {
  const auto function = builder.CreateString(launch.function);
  const auto buffers = builder.CreateVector(launch.buffers);
  const auto maps = store_each(builder, launch.tensor_maps, store_tensor_map);
  const auto foreign = launch.foreign ? store_foreign_call(builder, *launch.foreign) : 0;
  return stored::CreateGpuLaunch(builder, function, launch.blocks, launch.threads, buffers,
                                 launch.shared_bytes, maps, foreign);
}

auto store_gpu_code(FlatBufferBuilder& builder, const GpuCode& gpu) {
  const auto code = builder.CreateString(gpu.code);
  const auto variables = store_each(builder, gpu.sizes.variables, store_string);
  const auto nodes = store_size_nodes(builder, gpu.sizes);
  const auto scratch = builder.CreateVector(gpu.scratch_bytes);
  const auto launches = store_each(builder, gpu.launches, store_launch);
  const auto flags = gpu.flags ? builder.CreateString(*gpu.flags) : 0;
  return stored::CreateGpuCode(builder, code, variables, nodes, scratch, gpu.checks_indices,
                               launches, gpu.needs_wgmma, flags);
}

auto store_offloaded(FlatBufferBuilder& builder, const OffloadedCode& offloaded) {
  const auto code = builder.CreateString(offloaded.code);
  const auto scratch = builder.CreateVector(offloaded.scratch_bytes);
  const auto host = builder.CreateVector(offloaded.host_buffers);
  const auto device = builder.CreateVector(offloaded.device_buffers);
  return stored::CreateOffloadedCode(builder, code, scratch, host, device);
}

auto store_source_nodes(FlatBufferBuilder& builder, const SourceNodes& nodes) {
  const auto store_field = [&](std::string SourceNode::* field) {
    return store_each(builder, nodes, [field](FlatBufferBuilder& into, const SourceNode& node) {
      return into.CreateSharedString(node.*field);
    });
  };
  const auto ops = store_field(&SourceNode::op);
  const auto names = store_field(&SourceNode::name);
  return stored::CreateSourceNodes(builder, ops, names);
}

auto store_kernel(FlatBufferBuilder& builder, const KernelCode& kernel) {
  const auto name = builder.CreateString(kernel.name);
  const auto symbol = builder.CreateString(kernel.symbol);
  const auto sizes = builder.CreateVector(kernel.tuned_sizes);
  const auto source = builder.CreateString(kernel.source);
  const auto schedule = builder.CreateString(kernel.schedule);
  flatbuffers::Offset<stored::GpuCode> gpu;
  if (kernel.gpu) gpu = store_gpu_code(builder, *kernel.gpu);
  const auto nodes = store_each(builder, kernel.source_nodes, store_source_nodes);
  const auto offloaded = kernel.offloaded ? store_offloaded(builder, *kernel.offloaded) : 0;
  return stored::CreateKernelCode(builder, name, symbol, sizes, source, schedule, gpu, nodes,
                                  offloaded);
}

/// Where each weight lies in the data, which starts with the image. Equal ones share their bytes.
struct DataLayout {
  std::vector<size_t> offsets;
  size_t size = 0;
};

DataLayout lay_out_data(const Executable& executable) {
  DataLayout layout{.size = aligned(executable.image.size())};
  std::map<std::string_view, size_t> placed;
  for (const Tensor& weight : executable.weights) {
    const std::string_view bytes(reinterpret_cast<const char*>(weight.bytes().data()),
                                 weight.bytes().size());
    const auto [entry, is_new] = placed.emplace(bytes, layout.size);
    layout.offsets.push_back(entry->second);
    if (is_new) layout.size += aligned(bytes.size());
  }
  return layout;
}

void store_manifest(FlatBufferBuilder& builder, const Executable& executable,
                    const DataLayout& layout) {
  const stored::Span image(0, executable.image.size());
  auto offset = layout.offsets.begin();
  const auto store_weight = [&offset](FlatBufferBuilder& into, const Tensor& weight) {
    const stored::Span elements(*offset++, weight.bytes().size());
    return stored::CreateWeightDirect(into, static_cast<uint8_t>(weight.dtype()), &weight.shape(),
                                      &elements);
  };
  const auto target = builder.CreateString(to_json(executable.target));
  const auto functions = store_each(builder, executable.functions, store_function);
  const auto kernels = store_each(builder, executable.kernels, store_kernel);
  const auto weights = store_each(builder, executable.weights, store_weight);
  builder.Finish(stored::CreateManifest(builder, target, functions, kernels, &image, weights));
}

// Reading.

template <typename Stored, typename Read>
auto read_each(const flatbuffers::Vector<Stored>* stored_items, Read read) {
  std::vector<decltype(read(*stored_items->Get(0)))> items;
  items.reserve(stored_items->size());
  for (const auto* item : *stored_items) items.push_back(read(*item));
  return items;
}

/// For a field that may be left out.
template <typename Stored>
auto to_vector_or_none(const flatbuffers::Vector<Stored>* items) {
  return items != nullptr ? to_vector(items) : decltype(to_vector(items))();
}

void require_intact(bool condition) {
  if (!condition) throw InputError("the module is damaged; copy or compile it again");
}

Destination read_destination(const stored::Destination& destination) {
  return {destination.operand(),
          destination.name()->str(),
          {static_cast<DType>(destination.dtype()), to_vector(destination.shape())},
          destination.is_closure(),
          destination.output(),
          destination.default_weight()};
}

Instruction read_instruction(const stored::Instruction& instruction,
                             const std::vector<KernelCode>& kernels) {
  const bool has_extents = instruction.extents() != nullptr;
  const auto read_variant = [&](const stored::Variant& variant) {
    require_intact(static_cast<size_t>(variant.kernel()) < kernels.size() &&
                   has_extents == (variant.extents() != nullptr));
    return Variant{
        variant.kernel(),
        to_vector(variant.inputs()),
        has_extents ? to_vector(variant.extents()) : kernels[variant.kernel()].tuned_sizes,
        to_vector_or_none(variant.offsets()),
        variant.is_exact(),
        to_vector_or_none(variant.least_extents()),
        to_vector_or_none(variant.most_extents())};
  };
  return {static_cast<Opcode>(instruction.opcode()),
          to_vector(instruction.args()),
          read_each(instruction.results(), read_destination),
          instruction.index(),
          instruction.flag(),
          instruction.text()->str(),
          to_vector(instruction.sizes()),
          read_each(instruction.variants(), read_variant),
          to_vector(has_extents ? instruction.extents() : instruction.sizes())};
}

SizeTable read_sizes(const auto& owner) {
  SizeTable sizes{read_each(owner.size_variables(), [](const auto& name) { return name.str(); })};
  for (const stored::SizeNode& node : to_vector(owner.size_nodes()))
    sizes.nodes.push_back({static_cast<SizeOp>(node.op()), node.a(), node.b()});
  return sizes;
}

Function read_function(const stored::Function& function, const std::vector<KernelCode>& kernels) {
  const auto read_code = [&](const auto& each) { return read_instruction(each, kernels); };
  std::vector<Cache> caches;
  for (const stored::Cache& cache : to_vector_or_none(function.caches()))
    caches.push_back({cache.parameter(), cache.result(), cache.axis()});
  return {function.name()->str(),
          read_each(function.parameters(), read_destination),
          read_each(function.results(), read_destination),
          read_sizes(function),
          function.register_count(),
          read_each(function.code(), read_code),
          std::move(caches),
          function.capacity()};
}

GpuTensorMap read_tensor_map(const stored::GpuTensorMap& map) {
  return {map.buffer(), map.element_bytes(), to_vector(map.extents()), to_vector(map.strides()),
          to_vector(map.box())};
}

gpu::ForeignCall read_foreign_call(const stored::ForeignCall& stored) {
  gpu::ForeignCall call;
  require_intact(stored.grid()->size() == call.grid.size() &&
                 stored.block()->size() == call.block.size());
  std::ranges::copy(to_vector(stored.grid()), call.grid.begin());
  std::ranges::copy(to_vector(stored.block()), call.block.begin());
  for (const stored::ForeignArgument& argument : to_vector(stored.arguments())) {
    require_intact(argument.buffer() >= 0 ||
                   std::cmp_less_equal(argument.bytes(), sizeof(uint64_t)));
    call.arguments.push_back({argument.buffer(), argument.bytes(), argument.bits()});
  }
  return call;
}

GpuLaunch read_launch(const stored::GpuLaunch& stored) {
  GpuLaunch launch{stored.function()->str(), stored.blocks(), stored.threads(),
                   to_vector(stored.buffers()), stored.shared_bytes()};
  if (stored.tensor_maps() != nullptr)
    launch.tensor_maps = read_each(stored.tensor_maps(), read_tensor_map);
  if (stored.foreign() != nullptr) launch.foreign = read_foreign_call(*stored.foreign());
  return launch;
}

std::optional<GpuCode> read_gpu_code(const stored::GpuCode* gpu) {
  if (gpu == nullptr) return std::nullopt;
  return GpuCode{gpu->code()->str(),
                 read_sizes(*gpu),
                 to_vector(gpu->scratch_bytes()),
                 gpu->checks_indices(),
                 read_each(gpu->launches(), read_launch),
                 gpu->needs_wgmma(),
                 gpu->flags() != nullptr ? std::optional(gpu->flags()->str()) : std::nullopt};
}

SourceNodes read_source_nodes(const stored::SourceNodes& stored) {
  require_intact(stored.ops()->size() == stored.names()->size());
  SourceNodes nodes;
  for (flatbuffers::uoffset_t i = 0; i < stored.ops()->size(); ++i)
    nodes.push_back({stored.ops()->Get(i)->str(), stored.names()->Get(i)->str()});
  return nodes;
}

KernelCode read_kernel(const stored::KernelCode& kernel) {
  KernelCode code{kernel.name()->str(),   kernel.symbol()->str(),   to_vector(kernel.tuned_sizes()),
                  kernel.source()->str(), kernel.schedule()->str(), read_gpu_code(kernel.gpu())};
  if (kernel.source_nodes() != nullptr)
    code.source_nodes = read_each(kernel.source_nodes(), read_source_nodes);
  if (const stored::OffloadedCode* each = kernel.offloaded()) {
    code.offloaded = {each->code()->str(), to_vector(each->scratch_bytes()),
                      to_vector(each->host_buffers()), to_vector(each->device_buffers())};
  }
  return code;
}

Header read_header(std::string_view file) {
  if (file.empty()) throw InputError("the file is empty, not a Hone module");
  if (!magic.starts_with(file.substr(0, magic.size()))) throw InputError("not a Hone module");
  if (file.size() < sizeof(Header)) throw InputError("the module is truncated");
  Header header;
  std::memcpy(static_cast<void*>(&header), file.data(), sizeof(header));
  if (header.version > module_format_version) {
    throw InputError("the module is in format {}, from a newer Hone; this one reads format {}",
                     header.version, module_format_version);
  }
  if (file.size() < header.file_size) {
    throw InputError("the module is truncated: it has {} of its {} bytes", file.size(),
                     header.file_size);
  }
  require_intact(header.version > 0 && file.size() == header.file_size &&
                 header.manifest_size < FLATBUFFERS_MAX_BUFFER_SIZE &&
                 start_of_data(header) <= file.size() && checksum_of(file) == header.checksum);
  return header;
}

}  // namespace

Bytes write_module(Executable executable) {
  FlatBufferBuilder builder;
  const DataLayout layout = lay_out_data(executable);
  store_manifest(builder, executable, layout);
  Header header{.manifest_size = builder.GetSize()};
  header.file_size = start_of_data(header) + layout.size;
  std::copy(magic.begin(), magic.end(), header.signature.begin());

  Bytes file = allocate_pages(header.file_size);
  std::memcpy(file.data.get() + sizeof(header), builder.GetBufferPointer(), builder.GetSize());
  std::byte* data = file.data.get() + start_of_data(header);
  std::ranges::copy(std::as_bytes(std::span(executable.image)), data);
  for (size_t i = 0; i < executable.weights.size(); ++i)
    std::ranges::copy(Tensor(std::move(executable.weights[i])).bytes(), data + layout.offsets[i]);
  std::memcpy(file.data.get(), &header, sizeof(header));
  header.checksum = checksum_of(file.view());
  std::memcpy(file.data.get(), &header, sizeof(header));
  return file;
}

bool starts_as_module(const Bytes& bytes) { return bytes.view().starts_with(magic); }

Executable read_module(const Bytes& bytes) {
  advise_huge_pages(bytes);
  const Header header = read_header(bytes.view());
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data.get()) + sizeof(header);
  flatbuffers::Verifier verifier(start, header.manifest_size, /*_max_depth=*/64,
                                 /*_max_tables=*/header.manifest_size);
  require_intact(stored::VerifyManifestBuffer(verifier));
  const stored::Manifest& manifest = *stored::GetManifest(start);

  const auto offset_of = [&](const stored::Span& span) {
    const size_t data_size = bytes.size - start_of_data(header);
    require_intact(span.offset() <= data_size && span.size() <= data_size - span.offset());
    return start_of_data(header) + span.offset();
  };
  const auto read_weight = [&](const stored::Weight& weight) {
    require_intact(is_dtype(static_cast<DType>(weight.dtype())) &&
                   weight.elements()->offset() % buffer_alignment == 0);
    Tensor tensor(static_cast<DType>(weight.dtype()), to_vector(weight.shape()),
                  {bytes.data, bytes.data.get() + offset_of(*weight.elements())});
    require_intact(tensor.bytes().size() == weight.elements()->size());
    return tensor;
  };
  const std::vector<KernelCode> kernels = read_each(manifest.kernels(), read_kernel);
  const auto read_with_kernels = [&](const auto& each) { return read_function(each, kernels); };
  Executable executable{
      parse_target(manifest.target()->str()), read_each(manifest.functions(), read_with_kernels),
      kernels,
      std::string(bytes.view().substr(offset_of(*manifest.image()), manifest.image()->size())),
      read_each(manifest.weights(), read_weight)};
  require_intact(is_well_formed(executable));
  return executable;
}

Executable read_module(const Bytes& bytes, const std::filesystem::path& path) try {
  return read_module(bytes);
} catch (const InputError& error) {
  throw InputError("{}: {}", path.string(), error.what());
}

}  // namespace hone::vm
