#include "engine/runtime/routine.h"

#include "engine/runtime/views.h"

namespace edgewise::runtime {
namespace {

template <class T>
Result<Routine> prepare_as(const Op& op, const StepContext& step) {
  return prepare(*op.as<T>(), step);
}

template <class... Ops>
Result<Routine> prepare_listed(ops::List<Ops...> /*unused*/, const Op& op, const StepContext& step) {
  constexpr std::pair<std::string_view, decltype(&prepare_step)> kTable[] = {
      {Ops::kName, prepare_as<Ops>}...};
  for (const auto& [name, prepare_op] : kTable) {
    if (name == op.name()) return prepare_op(op, step);
  }
  return unsupported("the operator has no kernel");
}

}  // namespace

int64_t StepContext::input_pitch(size_t index) const {
  return index < inputs.size() ? pitch_of(inputs[index].shape, input_strides[index]) : 0;
}

int64_t StepContext::output_pitch() const { return pitch_of(outputs[0].shape, output_strides); }

Routine Routine::of_rows(std::string kernel, RowWork work, int64_t scratch_bytes) {
  const auto run = [work](const Call& call) { run_in_bands(work, call); };
  return {.kernel = std::move(kernel), .run = run, .scratch_bytes = scratch_bytes, .rows = std::move(work)};
}

void run_in_bands(const RowWork& work, const Call& call) {
  const int64_t threads = call.pool.threads();
  int64_t bands = divide_up(work.height, work.max_rows);
  if (!work.prefers_parts)
    bands = std::max(bands, std::min(threads / work.images, work.height / work.min_rows));
  if (work.images == 1 && bands > threads) bands = std::min(round_up(bands, threads), work.height);
  const int64_t parts = std::min(work.max_parts, divide_up(threads, bands * work.images));
  const int64_t rows = work.height / bands, taller = work.height % bands;
  call.for_each(work.images * bands * parts, [&](int64_t task, std::byte* scratch) {
    const int64_t band = task / parts % bands, image = task / parts / bands;
    work.run({.first = image * work.height + band * rows + std::min(band, taller),
              .count = rows + (band < taller),
              .part = task % parts,
              .parts = parts,
              .inputs = call.inputs,
              .result = call.outputs[0],
              .scratch = scratch,
              .workspace = call.workspace});
  });
}

Result<void> StepContext::expect_float32() const {
  if (inputs[0].dtype != DType::kFloat32)
    return unsupported("the operator has no kernel for {}", inputs[0].dtype);
  return {};
}

Result<Routine> prepare_step(const Op& op, const StepContext& step) {
  return prepare_listed(ops::All{}, op, step);
}

}  // namespace edgewise::runtime
