#include "api/likely_sizes.h"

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

}  // namespace
}  // namespace hone
