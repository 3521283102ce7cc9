#include "integrations/onnxruntime/provider.h"

#include <charconv>
#include <utility>

#include "compiler/frontend/onnx/parts.h"
#include "integrations/onnxruntime/read_graph.h"
#include "integrations/onnxruntime/status.h"
#include "runtime/base/limits.h"
#include "runtime/base/user_folders.h"

namespace hone::ort {
namespace {

/// ONNX Runtime keeps a provider's options among the session's, under its name in lower case.
constexpr std::string_view option_prefix = "ep.honeexecutionprovider.";

int parse_number(const std::string& name, const std::string& text, int most) {
  int number = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr != end || number < 0 || number > most)
    throw InputError("Hone's option {} must be from 0 to {}, not '{}'", name, most, text);
  return number;
}

}  // namespace

Provider::Provider(const OrtSessionOptions* session, const OrtLogger* logger)
    : OrtEp{ORT_API_VERSION}, logger_(logger) {
  OrtKeyValuePairs* entries = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(session, &entries));
  for (const auto& [key, value] : Ort::KeyValuePairs(entries).GetKeyValuePairs()) {
    if (key.starts_with(option_prefix)) set_option(key.substr(option_prefix.size()), value);
    if (key == "ep.context_enable") saves_contexts_ = value == "1";
  }
  if (cache_.empty()) cache_ = user_cache_folder() / "modules";
  options_.target.fleet.notify = [this](const auto& text) { log(ORT_LOGGING_LEVEL_WARNING, text); };

  GetName = [](const OrtEp*) noexcept { return provider_name; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* support) noexcept {
    return status_of([&] { static_cast<Provider*>(self)->claim(Ort::ConstGraph(graph), support); });
  };
  Compile = [](OrtEp* self, const OrtGraph**, const OrtNode** fused, size_t count,
               OrtNodeComputeInfo** nodes, OrtNode**) noexcept {
    return status_of([&] {
      for (size_t i = 0; i < count; ++i)
        nodes[i] = static_cast<Provider*>(self)->node_for(Ort::ConstNode(fused[i]));
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** nodes, size_t count) noexcept {
    for (size_t i = 0; i < count; ++i) delete static_cast<CompiledPart*>(nodes[i]);
  };
}

void Provider::set_option(const std::string& name, const std::string& value) {
  if (name == "threads") {
    options_.target.threads = parse_number(name, value, limits::threads);
  } else if (name == "untuned") {
    options_.untuned = parse_number(name, value, 1) == 1;
  } else if (name == "precision") {
    options_.precision = parse_precision(value);
  } else if (name == "db") {
    options_.target.database = value;
  } else if (name == "cache") {
    cache_ = value;
  } else {
    throw InputError("Hone has no option '{}'; it has threads, db, untuned, precision and cache",
                     name);
  }
}

void Provider::log(OrtLoggingLevel level, const std::string& message) const {
  ORT_CXX_LOG_NOEXCEPT(logger_, level, ("Hone: " + message).c_str());
}

void Provider::claim(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* support) {
  if (graph.GetParentNode() != nullptr) return;  // A branch or a body goes with its node.
  const std::vector<Ort::ConstNode> all = graph.GetNodes();
  const auto leave = [&](const Error& error) {
    log(ORT_LOGGING_LEVEL_WARNING, fmt::format("leaving nodes to ONNX Runtime: {}", error.what()));
  };
  std::vector<onnx::Part> parts;
  try {
    if (saves_contexts_) throw InputError("Hone cannot write its parts into an EP context model");
    parts = onnx::find_parts(read_graph(graph));
  } catch (const Error& error) {
    leave(error);
  }
  for (onnx::Part& part : parts) {
    std::vector<const OrtNode*> nodes(part.nodes.size());
    std::ranges::transform(part.nodes, nodes.begin(),
                           [&](size_t n) -> const OrtNode* { return all[n]; });
    try {
      const auto modules = std::make_shared<PartModules>(std::move(part), options_, cache_);
      for (const TensorSignature& output : modules->usual().function("main").outputs)
        modules_.insert_or_assign(output.name, modules);
    } catch (const Error& error) {
      leave(error);
      continue;
    }
    const OrtNodeFusionOptions fusion{ORT_API_VERSION, /*drop_constant_initializers=*/true};
    Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(support, nodes.data(),
                                                                        nodes.size(), &fusion));
    log(ORT_LOGGING_LEVEL_INFO,
        fmt::format("claimed {} of {} nodes as one part", nodes.size(), all.size()));
  }
}

OrtNodeComputeInfo* Provider::node_for(const Ort::ConstNode& fused) {
  return new CompiledPart(modules_.at(fused.GetOutputs().at(0).GetName()), fused, executors_);
}

}  // namespace hone::ort
