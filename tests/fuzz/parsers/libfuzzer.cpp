// fuzz_parser --parser=NAME CORPUS [libFuzzer's flags]: adds the parser's samples to the folder
// CORPUS, and fuzzes it. A file in place of CORPUS is replayed.
#include <algorithm>

#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/hash.h"
#include "tests/fuzz/parsers/parsers.h"

namespace {

const hone::fuzz::Parser* chosen = nullptr;

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming, readability-non-const-parameter): libFuzzer's.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  HONE_CHECK(*count >= 3);
  for (const hone::fuzz::Parser& parser : hone::fuzz::parsers()) {
    if ((*arguments)[1] == fmt::format("--parser={}", parser.name)) chosen = &parser;
  }
  HONE_CHECK(chosen != nullptr);
  if (const std::filesystem::path corpus = (*arguments)[2]; is_directory(corpus)) {
    for (const std::string& sample : chosen->samples())
      hone::write_file(corpus / to_string(hone::content_hash(sample)), sample);
  }
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's.
extern "C" size_t LLVMFuzzerMutate(uint8_t* bytes, size_t size, size_t most);

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* bytes, size_t size, size_t most, unsigned seed) {
  if (chosen->mutate == nullptr || seed % 4 == 0) return LLVMFuzzerMutate(bytes, size, most);
  std::mt19937_64 random(seed);
  return chosen->mutate({reinterpret_cast<const char*>(bytes), size}, random)
      .copy(reinterpret_cast<char*>(bytes), most);
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  try {
    chosen->read({reinterpret_cast<const char*>(bytes), size});
  } catch (const hone::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is right.
  }
  return 0;
}
