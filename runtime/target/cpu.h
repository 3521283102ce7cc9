#pragma once

#include <string>
#include <string_view>
#include <vector>

/// The processor that this program runs on, in LLVM's names but without LLVM.
namespace hone {

inline constexpr std::string_view x86_triple = "x86_64-linux-gnu";
inline constexpr std::string_view arm_triple = "aarch64-linux-gnu";

std::string_view host_triple();

/// "generic" when the model is not one that Hone knows.
std::string host_cpu();

/// Those of `known_features` that both the processor and the operating system support, sorted.
const std::vector<std::string>& host_features();

/// The features that matter to kernels, sorted. A target has no others, so a module never needs
/// one that its host cannot detect.
std::vector<std::string> known_features(std::string_view triple);

}  // namespace hone
