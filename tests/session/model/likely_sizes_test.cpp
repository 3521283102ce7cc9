#include "session/model/likely_sizes.h"

#include <gmock/gmock.h>

#include "compiler/frontend/parse_program.h"

namespace hone {
namespace {

using testing::ElementsAre;

std::vector<int64_t> guesses(const std::string& main, const Dimensions& given = {}) {
  const Model model = prepare_model(parse_program(main), {});
  std::vector<int64_t> values;
  for (const auto& [name, value] : likely_sizes(model, model.kernels.at(0), given))
    values.push_back(value->integer);
  return values;
}

TEST(LikelySizes, ABatchOfImagesOrSequencesIsOne) {
  EXPECT_THAT(guesses("fn main(x: f32[n, 3, h, 8]) { return -x }"), ElementsAre(1, 64));
  EXPECT_THAT(guesses("fn main(x: i64[Batch_size, seq]) { return -x }"), ElementsAre(1, 64));
  EXPECT_THAT(guesses("fn main(x: f32[batch, 768]) { return -x }"), ElementsAre(64));
  EXPECT_THAT(guesses("fn main(x: f32[m, k]) { return -x }"), ElementsAre(64, 64));
  EXPECT_THAT(guesses("fn main(x: f32[n, 3, h, 8]) { return -x }", {{"n0", 5}}),
              ElementsAre(5, 64));
}

TEST(LikelySizes, GrowUntilDividedExtentsFillAVector) {
  EXPECT_THAT(guesses("fn main(x: f32[n]) { return strided_slice(x, begin=[0], end=[n], "
                      "strides=[320]) }"),
              ElementsAre(8192));
  EXPECT_THAT(guesses("fn main(x: f32[n]) { return strided_slice(x, begin=[0], end=[4]) }"),
              ElementsAre(64));
}

TEST(StandardSizes, EachOfTwoLengthsIsAlsoSmallWhileTheOtherIsLarge) {
  const Model model = prepare_model(
      parse_program("fn main(q: f32[m, 64], k: f32[64, n]) { return matmul(q, k) }"), {});
  const auto at = [](int64_t m, int64_t n) { return Dimensions{{"n0", m}, {"n1", n}}; };
  EXPECT_THAT(standard_sizes(model, model.kernels.at(0)),
              testing::IsSupersetOf({at(1, 1), at(1, 512), at(512, 1), at(64, 64), at(512, 512)}));
}

}  // namespace
}  // namespace hone
