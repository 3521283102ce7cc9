#pragma once

namespace hone {

#ifdef __x86_64__
template <typename Work>
[[gnu::target("avx2"), gnu::flatten]] void run_with_avx2(const Work& work) {
  work();
}

template <typename Work>
[[gnu::target("avx512f,avx512vl,avx512bw"), gnu::flatten]] void run_with_avx512(const Work& work) {
  work();
}
#endif

/// Runs `work` and all that it calls as compiled for this CPU's widest vectors. The runtime is
/// otherwise built for any x86, whose oldest vectors cannot even take a minimum of integers.
template <typename Work>
void with_wide_vectors(const Work& work) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
    return run_with_avx512(work);
  if (__builtin_cpu_supports("avx2")) return run_with_avx2(work);
#endif
  work();
}

}  // namespace hone
