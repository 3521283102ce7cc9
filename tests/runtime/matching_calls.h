#pragma once

#include <type_traits>

namespace hone::gpu {

/// Whether a function that takes `Theirs` can be passed `Ours`. A handle is a pointer to anything.
/// `Structures` pairs one of ours with one of theirs, whose fields the test compares itself.
template <typename Structures, typename Ours, typename Theirs>
constexpr bool matches() {
  if constexpr (std::is_same_v<Ours, typename Structures::first_type>) {
    return std::is_same_v<Theirs, typename Structures::second_type>;
  } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using Our = std::remove_cv_t<std::remove_pointer_t<Ours>>;
    using Their = std::remove_cv_t<std::remove_pointer_t<Theirs>>;
    if constexpr (std::is_void_v<Our>) {
      return std::is_void_v<Their> || std::is_class_v<Their>;
    } else {
      return matches<Structures, Our, Their>();
    }
  } else {
    return std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> && sizeof(Ours) == sizeof(Theirs) &&
           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
  }
}

template <typename Structures, typename Status, typename... Ours, typename... Theirs>
constexpr bool takes(std::type_identity<void(Ours...)>, std::type_identity<Status(Theirs...)>) {
  return sizeof(Status) == sizeof(int) && (matches<Structures, Ours, Theirs>() && ...);
}

}  // namespace hone::gpu
