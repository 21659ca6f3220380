#include "targets/backends/common/engine_handle.h"

#include <algorithm>

namespace edgewise {

Result<EngineHandle::Promise> EngineHandle::Promise::of(const std::vector<Port>& ports,
                                                        const runner::Wanted& wanted, int64_t samples,
                                                        int64_t batch) {
  Promise promise{EW_TRY(reply_types(ports, wanted, divide_up(samples, batch))), wanted, samples, 0};
  if (wanted.keeps_shapes) promise.bytes = runner::kMaxFetchedBytes;
  if (wanted.top_k) promise.bytes = samples * wanted.top_k->most_candidates() * int64_t{sizeof(Candidate)};
  for (const TensorType& type : promise.types) promise.bytes = saturating_add(promise.bytes, type.bytes());
  return promise;
}

Result<runner::Outputs> EngineHandle::Promise::check(runner::Outputs outputs) const {
  // Decoders look things up by a candidate's row and class.
  const std::optional<PreNmsTopK>& top_k = wanted.top_k;
  const auto is_inside = [&](const Candidate& c) {
    return c.row >= 0 && c.row < top_k->level_ends.back() && c.class_index >= 0 &&
           c.class_index < top_k->classes.count;
  };
  const auto is_promised = [&](const Tensor& tensor, const TensorType& type) {
    return wanted.keeps_shapes ? tensor.dtype() == type.dtype : tensor.type() == type;
  };
  if (std::ranges::equal(outputs.tensors, types, is_promised) &&
      std::ssize(outputs.candidates) == (top_k ? samples : 0) &&
      std::ranges::all_of(outputs.candidates,
                          [&](const auto& found) { return std::ranges::all_of(found, is_inside); }))
    return outputs;
  return device_failure("the runner's outputs are not those of the plan");
}

Awaited<runner::Timings> EngineHandle::time(const runner::Schedule& schedule, size_t steps) const {
  if (!schedule.profile || schedule.rounds == 0) steps = 0;
  return
      [reply = post(runner::Benchmark{.schedule = schedule}), schedule, steps]() -> Result<runner::Timings> {
        runner::Timings timings = EW_TRY(reply());
        const int64_t rounds = std::ssize(timings.rounds);
        if (rounds <= schedule.rounds && (rounds > 0 || schedule.rounds == 0) &&
            timings.step_seconds.size() == steps)
          return timings;
        return device_failure("the runner's timings are not those that were asked for");
      };
}

}  // namespace edgewise
