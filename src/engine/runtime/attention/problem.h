// What the float and integer methods of attention share: the operands' layout, and the split among threads.
// Both work on a block of queries at a time, so that the scores never leave the cache. Each row of the output
// comes from the same sums in the same order, however the rows are distributed.
#pragma once

#include "engine/runtime/routine.h"
#include "engine/runtime/walk.h"

namespace edgewise::runtime {

template <class T>
struct StridedMatrix {
  T* data;
  int64_t row_stride, column_stride;

  // Null for an absent mask.
  T* row(int64_t index) const { return data ? data + index * row_stride : nullptr; }
};

// Some rows of one head.
struct AttentionHead {
  StridedMatrix<const float> queries, keys, values, mask;
  StridedMatrix<float> output;
  int64_t first_row, end_row;
};

class AttentionProblem {
 public:
  explicit AttentionProblem(const StepContext& step) : AttentionProblem(step, strides_of_operands(step)) {}

  int64_t queries, keys, depth, width;

  // Calls attend(head, scratch) on the threads.
  template <class Attend>
  void for_each_head(const Call& call, const Attend& attend) const {
    const int64_t rows = heads_.elements() * queries;
    const auto start = [&](int64_t task) { return task * (rows / tasks_) + std::min(task, rows % tasks_); };
    call.for_each(tasks_, [&](int64_t task, std::byte* scratch) {
      const int64_t first = start(task), last = start(task + 1);
      if (first == last) return;
      heads_.for_each_element(first / queries, divide_up(last, queries), [&](int64_t head, const auto& at) {
        const auto matrix = [&]<class T>(T* data, size_t n) {
          return StridedMatrix<T>{data ? data + at[n] : nullptr, strides_[n].end()[-2], strides_[n].back()};
        };
        const auto input = [&](size_t n) { return matrix(call.input<float>(n), n); };
        attend(
            AttentionHead{input(Op::kQueries), input(Op::kKeys), input(Op::kValues), input(Op::kMask),
                          matrix(call.output<float>(), kOutput), std::max<int64_t>(first - head * queries, 0),
                          std::min(last - head * queries, queries)},
            scratch);
      });
    });
  }

  int64_t query_stride() const { return strides_[Op::kQueries].end()[-2]; }

 private:
  using Op = ops::Attention;
  // The operands are the inputs, with a mask whether or not there is one, and then the output.
  static constexpr size_t kOutput = Op::kMask + 1, kOperands = kOutput + 1;
  // Each has the output's rank.
  using Strides = std::array<Shape, kOperands>;

  AttentionProblem(const StepContext& step, const Strides& strides)
      : queries(step.inputs[Op::kQueries].shape.end()[-2]),
        keys(step.inputs[Op::kKeys].shape.end()[-2]),
        depth(step.inputs[Op::kKeys].shape.back()),
        width(step.outputs[0].shape.back()),
        strides_(strides),
        heads_({step.outputs[0].shape.begin(), step.outputs[0].shape.end() - 2}, strides),
        // Whole heads if they divide evenly, since a task packs every head that it has a part of.
        tasks_(std::max<int64_t>(heads_.elements() / step.threads, 1) * step.threads) {}

  static Strides strides_of_operands(const StepContext& step) {
    const size_t rank = step.outputs[0].shape.size();
    Strides strides;
    strides.fill(Shape(rank));
    for (size_t n = 0; n < step.inputs.size(); ++n)
      strides[n] = broadcast_strides(step.inputs[n].shape, step.input_strides[n], rank);
    strides[kOutput] = step.output_strides;
    return strides;
  }

  Strides strides_;
  Walk<kOperands> heads_;
  int64_t tasks_;
};

Routine float_attention(const ops::Attention& op, const StepContext& step);
Routine integer_attention(const ops::Attention& op, const StepContext& step);

}  // namespace edgewise::runtime
