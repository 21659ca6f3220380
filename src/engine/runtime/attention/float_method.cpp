#include "engine/runtime/attention/problem.h"
#include "engine/runtime/panels.h"

namespace edgewise::runtime {
namespace {

class FloatAttention {
 public:
  FloatAttention(const ops::Attention& op, const StepContext& step)
      : p_(step),
        scale_(op.scale),
        key_panels_(panels_for(step.kernels.gemm_f32, p_.keys)),
        value_panels_(panels_for(step.kernels.gemm_f32, p_.width)),
        softmax_(step.kernels.softmax),
        score_stride_(padded_width(key_panels_)),
        block_(kTilesInBlock * key_panels_[0].mr),
        zeros_(step.kernels.gemm_f32[0].nr) {
    for (int64_t row = 0; row < block_; ++row) {
      query_offsets_.push_back(row * p_.query_stride());
      score_offsets_.push_back(row * score_stride_);
    }
  }

  int64_t scratch_bytes() const {
    return (key_elements() + value_elements() + block_ * score_stride_) * int64_t{sizeof(float)};
  }

  void operator()(const Call& call) const {
    p_.for_each_head(call, [&](const AttentionHead& head, std::byte* scratch) {
      attend(head, reinterpret_cast<float*>(scratch));
    });
  }

 private:
  using Gemm = kernels::GemmKernel<float>;
  static constexpr int64_t kTilesInBlock = 4;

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
  static void pack(StridedMatrix<const float> matrix, int64_t depth, int64_t columns,
                   const std::vector<Gemm>& panels, float factor, float* packed) {
    int64_t first = 0;
    for (const Gemm& kernel : panels) {
      const auto row_of = [&](int64_t k) { return matrix.row(k) + first * matrix.column_stride; };
      packed = pack_panel({kernel.nr, kernel.kr, depth, std::min(kernel.nr, columns - first)}, row_of,
                          matrix.column_stride, packed, [factor](float x) { return x * factor; });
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

  int64_t key_elements() const { return p_.depth * score_stride_; }
  int64_t value_elements() const { return p_.keys * padded_width(value_panels_); }

  void attend(const AttentionHead& head, float* scratch) const {
    float *keys = scratch, *values = keys + key_elements(), *scores = values + value_elements();
    pack({head.keys.data, head.keys.column_stride, head.keys.row_stride}, p_.depth, p_.keys, key_panels_,
         scale_, keys);
    pack(head.values, p_.keys, p_.width, value_panels_, 1, values);
    for (int64_t row = head.first_row; row < head.end_row; row += block_) {
      const int64_t rows = std::min(block_, head.end_row - row);
      multiply(key_panels_, p_.depth,
               {.input = head.queries.row(row),
                .row_offsets = query_offsets_.data(),
                .rows = rows,
                .weights = keys,
                .output = scores,
                .output_stride = score_stride_,
                .columns = p_.keys,
                .residual = head.mask.row(row),
                .residual_stride = head.mask.row_stride});
      for (int64_t i = 0; i < rows; ++i)
        softmax_(scores + i * score_stride_, scores + i * score_stride_, p_.keys);
      multiply(value_panels_, p_.keys,
               {.input = scores,
                .row_offsets = score_offsets_.data(),
                .rows = rows,
                .weights = values,
                .output = head.output.row(row),
                .output_stride = head.output.row_stride,
                .columns = p_.width});
    }
  }

  AttentionProblem p_;
  float scale_;
  std::vector<Gemm> key_panels_, value_panels_;
  decltype(kernels::Kernels::softmax) softmax_;
  int64_t score_stride_, block_;
  std::vector<float> zeros_;
  std::vector<int64_t> query_offsets_, score_offsets_;
};

}  // namespace

Routine float_attention(const ops::Attention& op, const StepContext& step) {
  const FloatAttention attention(op, step);
  return {step.kernel_name("attention"), attention, attention.scratch_bytes()};
}

}  // namespace edgewise::runtime
