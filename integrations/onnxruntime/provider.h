#pragma once

#include <onnxruntime_cxx_api.h>

#include <filesystem>
#include <map>
#include <string>

#include "integrations/onnxruntime/compiled_part.h"
#include "session/planning/compile_options.h"

namespace hone::ort {

inline constexpr const char* provider_name = "HoneExecutionProvider";

/// Hone's share of one session.
class Provider : public OrtEp {
 public:
  /// Throws `InputError` for a bad option.
  Provider(const OrtSessionOptions* session, const OrtLogger* logger);

 private:
  void set_option(const std::string& name, const std::string& value);
  void log(OrtLoggingLevel level, const std::string& message) const;

  /// Compiles each part as it claims it, so one that fails is simply left to ONNX Runtime.
  void claim(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* support);
  OrtNodeComputeInfo* node_for(const Ort::ConstNode& fused);

  Ort::Logger logger_;
  CompileOptions options_;
  std::filesystem::path cache_;
  /// By the name of each of their outputs.
  std::map<std::string, std::shared_ptr<PartModules>> modules_;
  bool saves_contexts_ = false;
  Executors executors_;
};

}  // namespace hone::ort
