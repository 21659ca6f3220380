#include "engine/runtime/views.h"

#include <algorithm>

#include "engine/ops/all.h"

namespace edgewise::runtime {
namespace {

// How far from dense a tensor is. Each kind includes those before it.
enum class Spacing {
  kDense,
  kPitched,  // dense runs of the last axis, evenly spaced
  kRuns,     // dense runs of the last axis, anywhere
  kAny
};

// Shorter runs would waste most of each cache line and of each vector.
constexpr int64_t kMinRun = 8;

Spacing spacing_of(const Shape& shape, const Shape& strides) {
  const auto is_even_from = [&](int64_t axis, std::optional<int64_t> expected) {
    for (; axis >= 0; --axis) {
      if (shape[axis] == 1) continue;
      if (expected.value_or(strides[axis]) != strides[axis]) return false;
      expected = strides[axis] * shape[axis];
    }
    return true;
  };
  const int64_t last = std::ssize(shape) - 1;
  if (is_even_from(last, 1)) return Spacing::kDense;
  const bool goes_back =
      std::any_of(strides.begin(), strides.end(), [](int64_t stride) { return stride < 0; });
  if (strides[last] != 1 || shape[last] < kMinRun || goes_back) return Spacing::kAny;
  return is_even_from(last - 1, std::nullopt) ? Spacing::kPitched : Spacing::kRuns;
}

bool only_moves(const Op& op) { return op.is<ops::Concat, ops::Reshape, ops::Slice, ops::Transpose>(); }

// The spacing that a step's routine can write, and below, that it can read.
Spacing writes(const Op& op) {
  using namespace ops;
  if (only_moves(op)) return Spacing::kAny;
  if (op.is<Attention>()) return Spacing::kRuns;
  return op.is<Binary, Conv, Dequantize, Lookup, Pool, Quantize, QuantizedAdd, QuantizedAveragePool,
               QuantizedConv, QuantizedMul, Unary>()
             ? Spacing::kPitched
             : Spacing::kDense;
}

Spacing reads(const Op& op, size_t input) {
  using namespace ops;
  const bool is_data = input == 0 || op.is<Attention, Binary, Concat, QuantizedAdd, QuantizedMul>() ||
                       (op.is<Conv>() && input == Conv::kResidual) ||
                       (op.is<QuantizedConv>() && input == QuantizedConv::kResidual);
  return is_data ? writes(op) : Spacing::kDense;
}

class ViewFinder {
 public:
  ViewFinder(const Plan& plan, std::vector<bool> elsewhere)
      : plan_(plan),
        elsewhere_(std::move(elsewhere)),
        allowed_(plan.tensors.size(), Spacing::kAny),
        is_computed_(plan.tensors.size()) {
    elsewhere_.resize(plan.steps.size());
    for (TensorId id = 0; id < plan.tensors.size(); ++id)
      views_.tensors.push_back({id, 0, strides_of(shape(id))});
    for (const Plan::Binding& output : plan.outputs) allow(output.tensor, Spacing::kDense);
    for (const Plan::Step& step : plan.steps) {
      const Spacing loosest = elsewhere_[views_.in_place.size()] ? Spacing::kDense : Spacing::kAny;
      views_.in_place.emplace_back(step.inputs.size());
      for (size_t i = 0; i < step.inputs.size(); ++i)
        allow(step.inputs[i], std::min(loosest, reads(step.op, i)));
      for (const TensorId id : step.outputs) {
        allow(id, std::min(loosest, writes(step.op)));
        is_computed_[id] = true;
      }
    }
  }

  Views find() && {
    for (size_t step = plan_.steps.size(); step-- > 0;) {
      if (!elsewhere_[step]) place_inputs(step);
    }
    for (size_t step = 0; step < plan_.steps.size(); ++step) {
      if (!elsewhere_[step]) view_input(step);
    }
    find_fusible_inputs();
    return std::move(views_);
  }

 private:
  const Shape& shape(TensorId id) const { return plan_.tensors[id].type.shape; }
  void allow(TensorId id, Spacing loosest) { allowed_[id] = std::min(allowed_[id], loosest); }

  bool try_to_move(TensorId id, View view) {
    if (!is_computed_[id] || views_.tensors[id].owner != id || plan_.tensors[id].type.elements() == 0 ||
        spacing_of(shape(id), view.strides) > allowed_[id])
      return false;
    views_.tensors[id] = std::move(view);
    return true;
  }

  // Called last step first, so that nested Concats write straight into the final output.
  void place_inputs(size_t index) {
    const Plan::Step& step = plan_.steps[index];
    const TensorId output = step.outputs[0], first = step.inputs[0];
    View view = views_.tensors[output];
    if (plan_.tensors[output].type.elements() == 0) return;
    if (const auto* concat = step.op.as<ops::Concat>()) {
      for (size_t i = 0; i < step.inputs.size(); ++i) {
        // Scattering single elements is slower than joining dense ones afterwards.
        views_.in_place[index][i] = spacing_of(shape(step.inputs[i]), view.strides) < Spacing::kAny &&
                                    try_to_move(step.inputs[i], view);
        view.offset += shape(step.inputs[i])[concat->axis] * view.strides[concat->axis];
      }
    } else if (step.op.is<ops::Reshape>() && view.owner != output) {
      const std::optional<Shape> strides = reshaped_strides(shape(output), view.strides, shape(first));
      views_.in_place[index][0] = strides && try_to_move(first, {view.owner, view.offset, *strides});
    } else if (const auto* transpose = step.op.as<ops::Transpose>();
               transpose && allowed_[first] == Spacing::kRuns) {
      view.strides = ops::permuted(view.strides, ops::inverse_order(transpose->order));
      views_.in_place[index][0] = try_to_move(first, view);
    }
  }

  void view_input(size_t index) {
    const Plan::Step& step = plan_.steps[index];
    const TensorId output = step.outputs[0], input = step.inputs[0];
    View view = views_.tensors[input];
    if (!only_moves(step.op) || step.op.is<ops::Concat>() || views_.in_place[index][0] ||
        plan_.tensors[output].type.elements() == 0)
      return;
    if (const auto* transpose = step.op.as<ops::Transpose>()) {
      view.strides = ops::permuted(view.strides, transpose->order);
    } else if (const auto* slice = step.op.as<ops::Slice>()) {
      view.offset += slice->view(view.strides);
    } else if (const std::optional<Shape> strides =
                   reshaped_strides(shape(input), view.strides, shape(output))) {
      view.strides = *strides;
    } else {
      return;
    }
    views_.in_place[index][0] = try_to_move(output, view);
  }

  // A fusible tensor's memory has two uses: one write and one read.
  void find_fusible_inputs() {
    std::vector<int64_t> uses(plan_.tensors.size());
    for (const Plan::Binding& output : plan_.outputs) ++uses[views_.tensors[output.tensor].owner];
    for (const Plan::Step& step : plan_.steps) {
      for (const TensorId id : step.inputs) ++uses[views_.tensors[id].owner];
      for (const TensorId id : step.outputs) ++uses[views_.tensors[id].owner];
    }
    views_.fusible_input.resize(plan_.steps.size());
    for (size_t i = 1; i < plan_.steps.size(); ++i) {
      const TensorId passed = plan_.steps[i - 1].outputs[0];
      const std::vector<TensorId>& inputs = plan_.steps[i].inputs;
      const auto found = std::ranges::find(inputs, passed);
      if (found != inputs.end() && uses[passed] == 2) views_.fusible_input[i] = found - inputs.begin();
    }
  }

  const Plan& plan_;
  std::vector<bool> elsewhere_;
  Views views_;
  std::vector<Spacing> allowed_;  // by the tensor's producer and all its readers
  std::vector<bool> is_computed_;
};

}  // namespace

std::optional<Shape> reshaped_strides(const Shape& from, const Shape& strides, const Shape& to) {
  Shape result(to.size(), 1);
  int64_t axis = std::ssize(from) - 1, stride = 1;
  int64_t left = 1;  // of the evenly spaced elements at hand, in steps of `stride`
  for (int64_t next = std::ssize(to) - 1; next >= 0; --next) {
    for (; left % to[next] != 0; left *= from[axis--]) {
      if (left == 1) stride = strides[axis];
      if (from[axis] > 1 && strides[axis] != stride * left) return std::nullopt;
    }
    result[next] = stride;
    stride *= to[next];
    left /= to[next];
  }
  return result;
}

bool Views::is_free(size_t step) const {
  return std::find(in_place[step].begin(), in_place[step].end(), false) == in_place[step].end();
}

bool Views::is_dense(const Plan& plan, TensorId id) const {
  return spacing_of(plan.tensors[id].type.shape, tensors[id].strides) == Spacing::kDense;
}

int64_t pitch_of(const Shape& shape, const Shape& strides) {
  for (int64_t axis = std::ssize(shape) - 2; axis >= 0; --axis) {
    if (shape[axis] > 1) return strides[axis];
  }
  return shape.empty() ? 1 : shape.back();
}

Views find_views(const Plan& plan, const std::vector<bool>& elsewhere) {
  return ViewFinder(plan, elsewhere).find();
}

}  // namespace edgewise::runtime
