#include "evaluation/validation/test_inputs.h"

#include <cmath>
#include <random>

namespace edgewise {
namespace {

std::pair<double, double> range_for(DType dtype, const RandomInputs& noise) {
  if (dtype == DType::kBool) return {0, 1};
  if (noise.range)
    return is_float(dtype) ? *noise.range
                           : std::pair(std::ceil(noise.range->first), std::floor(noise.range->second));
  if (dtype == DType::kUint8) return {0, 255};
  if (dtype == DType::kInt8) return {-128, 127};
  return {is_float(dtype) ? -1 : 0, 1};
}

Tensor noise_for(const TensorType& type, const RandomInputs& noise, std::mt19937_64& random) {
  const auto [low, high] = range_for(type.dtype, noise);
  Tensor tensor({DType::kFloat64, type.shape});
  for (double& value : tensor.values<double>()) {
    const double share = std::ldexp(static_cast<double>(random() >> 11), -53);
    value = is_float(type.dtype) ? low + share * (high - low) : low + std::floor(share * (high - low + 1));
  }
  return tensor.converted(type.dtype);
}

}  // namespace

TestInputs TestInputs::given(const std::vector<Tensor>& inputs) {
  return {.load = [inputs](int64_t) -> Result<std::vector<Tensor>> { return inputs; }};
}

TestInputs TestInputs::from(const ReadableSamples& samples) {
  return {samples.batches(), samples.loader.dataset->size(),
          [samples](int64_t batch) { return samples.load(batch); }};
}

Result<TestInputs> TestInputs::random(const std::vector<Port>& inputs, int64_t count,
                                      const RandomInputs& noise) {
  for (const Port& input : inputs) {
    const auto [low, high] = range_for(input.type.dtype, noise);
    const std::vector<double> held =
        Tensor::list<double>({low, high}).converted(input.type.dtype).to_vector<double>();
    const bool fits =
        is_float(input.type.dtype) ? std::isfinite(held[1] - held[0]) : held == std::vector{low, high};
    if (low > high || !fits)
      return invalid("--input-range does not suit input '{}', which is {}", input.name, input.type)
          .about("input-range");
  }
  const auto load = [inputs, noise](int64_t inference) -> Result<std::vector<Tensor>> {
    std::seed_seq seeds{noise.seed, noise.seed >> 32, static_cast<uint64_t>(inference)};
    std::mt19937_64 random(seeds);
    std::vector<Tensor> tensors;
    tensors.reserve(inputs.size());
    for (const Port& input : inputs) tensors.push_back(noise_for(input.type, noise, random));
    return tensors;
  };
  return TestInputs{count, count, load, /*is_noise=*/true};
}

}  // namespace edgewise
