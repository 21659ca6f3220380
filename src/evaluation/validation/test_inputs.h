// The inputs that a model and its reference are both given.
#pragma once

#include "evaluation/inference/chunks.h"

namespace edgewise {

// A few inputs show whether an engine computes a model rightly. It takes more to judge a variant's loss.
inline constexpr int64_t kFewTestInputs = 4, kVariantTestInputs = 32;

struct RandomInputs {
  uint64_t seed = 0;
  // Without a range, floats lie in -1..1, bytes take every value, and other integers are 0 or 1.
  std::optional<std::pair<double, double>> range;
};

struct TestInputs {
  int64_t inferences = 1, samples = 1;
  std::function<Result<std::vector<Tensor>>(int64_t inference)> load;
  bool is_noise = false;

  static TestInputs given(const std::vector<Tensor>& inputs);
  // The first `count` inferences, or all if there are fewer.
  TestInputs first(int64_t count) const { return {std::min(inferences, count), samples, load, is_noise}; }
  static TestInputs from(const ReadableSamples& samples);
  // Uniform noise, which is the same on every platform.
  static Result<TestInputs> random(const std::vector<Port>& inputs, int64_t count, const RandomInputs& noise);
};

}  // namespace edgewise
