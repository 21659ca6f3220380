// The inputs that a model and its reference are both given.
#pragma once

#include "measure/chunks.h"

namespace edgewise {

// A few inputs show whether an engine computes a model rightly. It takes more to judge a variant's loss.
inline constexpr int64_t kFewProbes = 4, kVariantProbes = 32;

struct Noise {
  uint64_t seed = 0;
  // Without one, floats lie in -1..1, bytes take every value, and other integers are 0 or 1.
  std::optional<std::pair<double, double>> range;
};

struct Probes {
  int64_t inferences = 1, samples = 1;
  std::function<Result<std::vector<Tensor>>(int64_t inference)> load;
  bool is_noise = false;

  static Probes given(const std::vector<Tensor>& inputs);
  // At most so many of its first inferences.
  Probes first(int64_t count) const { return {std::min(inferences, count), samples, load, is_noise}; }
  static Probes from(const ReadableSamples& samples);
  // Uniform, and the same on every platform.
  static Result<Probes> random(const std::vector<Port>& inputs, int64_t count, const Noise& noise);
};

}  // namespace edgewise
