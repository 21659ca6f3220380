// Attention, a block of queries at a time, so that their scores never leave the cache. Each row of the output
// comes from the same sums in the same order, however the rows are distributed among threads.
#include "engine/runtime/panels.h"
#include "engine/runtime/routine.h"
#include "engine/runtime/walk.h"

namespace edgewise::runtime {
namespace {

using ops::Attention;

class FusedAttention {
 public:
  // The operands are the inputs, with a mask whether or not there is one, and then the output.
  static constexpr size_t kOutput = Attention::kMask + 1, kOperands = kOutput + 1;
  // Each has the output's rank. Keys and values may have any strides; the other operands' last stride is 1.
  using Strides = std::array<Shape, kOperands>;

  FusedAttention(const Attention& op, const StepContext& step, const Strides& strides)
      : scale_(op.scale),
        queries_(matrix_rows(step.inputs[Attention::kQueries])),
        keys_(matrix_rows(step.inputs[Attention::kKeys])),
        depth_(step.inputs[Attention::kKeys].shape.back()),
        width_(step.outputs[0].shape.back()),
        heads_({step.outputs[0].shape.begin(), step.outputs[0].shape.end() - 2}, strides),
        key_panels_(panels_for(step.kernels.gemm_f32, keys_)),
        value_panels_(panels_for(step.kernels.gemm_f32, width_)),
        softmax_(step.kernels.softmax),
        score_stride_(padded_width(key_panels_)),
        block_(kTilesInBlock * key_panels_[0].mr),
        // Whole heads if they divide evenly, since a task packs every head that it has a part of.
        tasks_(std::max<int64_t>(heads_.elements() / step.threads, 1) * step.threads),
        zeros_(step.kernels.gemm_f32[0].nr) {
    for (size_t n = 0; n < kOperands; ++n)
      strides_[n] = {strides[n][strides[n].size() - 2], strides[n].back()};
    for (int64_t row = 0; row < block_; ++row) {
      query_offsets_.push_back(row * strides_[Attention::kQueries].row);
      score_offsets_.push_back(row * score_stride_);
    }
  }

  int64_t scratch_bytes() const {
    return (key_elements() + value_elements() + block_ * score_stride_) * int64_t{sizeof(float)};
  }

  void operator()(const Call& call) const {
    const int64_t rows = heads_.elements() * queries_;
    const auto start = [&](int64_t task) { return task * (rows / tasks_) + std::min(task, rows % tasks_); };
    call.for_each(tasks_, [&](int64_t task, std::byte* scratch) {
      const int64_t first = start(task), last = start(task + 1);
      if (first == last) return;
      heads_.for_each_element(
          first / queries_, divide_up(last, queries_), [&](int64_t head, const Offsets& at) {
            attend(call, at, std::max<int64_t>(first - head * queries_, 0),
                   std::min(last - head * queries_, queries_), reinterpret_cast<float*>(scratch));
          });
    });
  }

 private:
  using Gemm = kernels::GemmKernel<float>;
  using Offsets = Walk<kOperands>::Offsets;
  struct MatrixStrides {
    int64_t row, column;
  };
  static constexpr int64_t kTilesInBlock = 4;

  static int64_t matrix_rows(const TensorType& type) { return type.shape[type.rank() - 2]; }

  // A kernel for each panel: the widest that is full, and at the end the narrowest that holds the rest.
  static std::vector<Gemm> panels_for(std::span<const Gemm> choices, int64_t columns) {
    std::vector<Gemm> panels;
    for (; columns > 0; columns -= panels.back().nr) {
      const auto holds_all =
          std::find_if(choices.rbegin(), choices.rend(), [&](const Gemm& k) { return k.nr >= columns; });
      panels.push_back(holds_all == choices.rend() ? choices[0] : *holds_all);
    }
    return panels;
  }

  static int64_t padded_width(const std::vector<Gemm>& panels) {
    return (std::ssize(panels) - 1) * panels[0].nr + panels.back().nr;
  }

  // Writes a matrix of `depth` x `columns`, times `factor`, as panels.
  static void pack(const float* matrix, MatrixStrides strides, int64_t depth, int64_t columns,
                   const std::vector<Gemm>& panels, float factor, float* packed) {
    int64_t first = 0;
    for (const Gemm& kernel : panels) {
      const auto row_of = [&](int64_t k) { return matrix + k * strides.row + first * strides.column; };
      packed = pack_panel({kernel.nr, kernel.kr, depth, std::min(kernel.nr, columns - first)}, row_of,
                          strides.column, packed, [factor](float x) { return x * factor; });
      first += kernel.nr;
    }
  }

  // Runs `whole`, whose weights are panels of this depth, one panel at a time.
  void multiply(const std::vector<Gemm>& panels, int64_t depth,
                const kernels::GemmArguments<float>& whole) const {
    const kernels::Segment segment{0, depth};
    kernels::GemmArguments<float> part = whole;
    part.segments = &segment;
    part.segment_count = 1;
    part.initial = zeros_.data();
    int64_t first = 0;
    for (const Gemm& kernel : panels) {
      part.weights = whole.weights + first * depth;
      part.output = whole.output + first;
      part.columns = std::min(kernel.nr, whole.columns - first);
      if (whole.residual) part.residual = whole.residual + first;
      kernel.run(part);
      first += kernel.nr;
    }
  }

  int64_t key_elements() const { return depth_ * score_stride_; }
  int64_t value_elements() const { return keys_ * padded_width(value_panels_); }

  // The rows [first, last) of one head.
  void attend(const Call& call, const Offsets& at, int64_t first, int64_t last, float* scratch) const {
    const auto input = [&](Attention::Input n, int64_t row = 0) {
      const auto* start = call.input<float>(n);
      return start ? start + at[n] + row * strides_[n].row : nullptr;
    };
    float *keys = scratch, *values = keys + key_elements(), *scores = values + value_elements();
    const MatrixStrides transposed{strides_[Attention::kKeys].column, strides_[Attention::kKeys].row};
    pack(input(Attention::kKeys), transposed, depth_, keys_, key_panels_, scale_, keys);
    pack(input(Attention::kValues), strides_[Attention::kValues], keys_, width_, value_panels_, 1, values);
    for (int64_t row = first; row < last; row += block_) {
      const int64_t rows = std::min(block_, last - row);
      multiply(key_panels_, depth_,
               {.input = input(Attention::kQueries, row),
                .row_offsets = query_offsets_.data(),
                .rows = rows,
                .weights = keys,
                .output = scores,
                .output_stride = score_stride_,
                .columns = keys_,
                .residual = input(Attention::kMask, row),
                .residual_stride = strides_[Attention::kMask].row});
      for (int64_t i = 0; i < rows; ++i)
        softmax_(scores + i * score_stride_, scores + i * score_stride_, keys_);
      multiply(value_panels_, keys_,
               {.input = scores,
                .row_offsets = score_offsets_.data(),
                .rows = rows,
                .weights = values,
                .output = call.output<float>() + at[kOutput] + row * strides_[kOutput].row,
                .output_stride = strides_[kOutput].row,
                .columns = width_});
    }
  }

  float scale_;
  int64_t queries_, keys_, depth_, width_;
  Walk<kOperands> heads_;
  std::vector<Gemm> key_panels_, value_panels_;
  decltype(kernels::Kernels::softmax) softmax_;
  int64_t score_stride_, block_, tasks_;
  std::vector<float> zeros_;
  std::array<MatrixStrides, kOperands> strides_{};
  std::vector<int64_t> query_offsets_, score_offsets_;
};

}  // namespace

Result<Routine> prepare(const Attention& op, const StepContext& step) {
  const Shape& output = step.outputs[0].shape;
  FusedAttention::Strides strides;
  strides.fill(Shape(output.size()));
  for (size_t n = 0; n < step.inputs.size(); ++n)
    strides[n] = broadcast_strides(step.inputs[n].shape, step.input_strides[n], output.size());
  strides[FusedAttention::kOutput] = step.output_strides;
  const FusedAttention attention(op, step, strides);
  return Routine{step.kernel_name("attention"), attention, attention.scratch_bytes()};
}

}  // namespace edgewise::runtime
