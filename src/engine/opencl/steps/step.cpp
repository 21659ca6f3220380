#include "engine/opencl/steps/step.h"

#include <algorithm>
#include <bit>

namespace edgewise::opencl {
namespace {

template <class T>
Candidates lower_as(const Op& op, const Step& step) {
  return lower(*op.as<T>(), step);
}

template <class... Ops>
Lowering find_lowering(ops::List<Ops...> /*unused*/, const Op& op) {
  constexpr std::pair<std::string_view, Lowering> kTable[] = {{Ops::kName, lower_as<Ops>}...};
  for (const auto& [name, lowering] : kTable) {
    if (name == op.name()) return lowering;
  }
  return nullptr;
}

}  // namespace

Lowering lowering_of(const Op& op) { return find_lowering(WithKernels{}, op); }

// A GPU that prefers scalars still moves four floats at a time best.
std::vector<int64_t> Step::widths(int64_t length) const {
  const auto preferred = static_cast<int64_t>(std::bit_floor(
      static_cast<uint64_t>(std::clamp<int64_t>(std::min(device.vector_width, length), 4, kWidestVector))));
  std::vector<int64_t> all = {preferred};
  if (preferred > 4 && length % preferred != 0) all.push_back(preferred / 2);
  if (preferred < kWidestVector && length >= 2 * preferred) all.push_back(2 * preferred);
  return all;
}

Candidates Step::for_each_width(int64_t length,
                                const std::function<std::vector<Launch>(int64_t)>& launches) const {
  Candidates candidates;
  for (const int64_t width : widths(length)) {
    KernelCandidate& candidate = candidates.emplace_back(KernelCandidate{"", launches(width)});
    candidate.name = fmt::format("{}_{}", candidate.launches.back().kernel, width);
  }
  return candidates;
}

std::vector<float> constants_of(const ops::Rounding& rounding) {
  return {rounding.clamp.low, rounding.clamp.high, static_cast<float>(rounding.zero_point), 0};
}

std::vector<float> constants_of(const ops::QuantizedAdd& add) {
  std::vector<float> constants = constants_of(add.rounding);
  constants.insert(constants.begin(), {static_cast<float>(add.a_zero), add.a_scale,
                                       static_cast<float>(add.b_zero), add.b_scale});
  return constants;
}

}  // namespace edgewise::opencl
