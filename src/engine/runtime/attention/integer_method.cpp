// Attention whose two products are exact integer GEMMs. The softmax between them is float.
#include <cstring>

#include "engine/kernels/inline.h"
#include "engine/runtime/attention/problem.h"
#include "engine/runtime/panels.h"

namespace edgewise::runtime {
namespace {

constexpr int64_t kQueriesAtOnce = 48;

// Quantizes float matrices with one scale, through the requantization kernel.
class MatrixQuantizer {
 public:
  MatrixQuantizer(const kernels::Kernels& kernels, int64_t columns, float scale, int64_t zero_point)
      : kernel_(kernels.requantize_f32),
        factors_(columns, 1 / scale),
        zeros_(columns),
        rounding_(ops::Rounding::to_uint8(zero_point)) {}

  void operator()(const float* x, int64_t x_stride, int64_t rows, uint8_t* y, int64_t y_stride) const {
    kernel_({x, x_stride, rows, std::ssize(factors_), factors_.data(), zeros_.data(), rounding_, y, nullptr,
             y_stride});
  }

 private:
  decltype(kernels::Kernels::requantize_f32) kernel_;
  std::vector<float> factors_, zeros_;
  ops::Rounding rounding_;
};

constexpr int32_t kMiddle = 128;  // the uint8 that stands for an int8 of 0

// As pack_panel(), but in every run, so with the strides that let compilers vectorize it known. `bytes` has
// whole groups of kKr and whole panels.
template <int kKr, bool kIsTransposed, class Weight>
void pack_bytes(const uint8_t* bytes, int64_t pitch, int64_t depth, int64_t width, Weight* packed) {
  for (int64_t k = 0; k < depth; k += kKr, packed += kKr * width) {
    if constexpr (kIsTransposed && sizeof(Weight) == 1) {
      using Group = std::conditional_t<kKr == 8, uint64_t, uint32_t>;
      for (int64_t c = 0; c < width; ++c) {
        Group group;
        std::memcpy(&group, bytes + c * pitch + k, kKr);
        group ^= static_cast<Group>(0x8080808080808080);
        std::memcpy(packed + c * kKr, &group, kKr);
      }
      continue;
    }
#pragma omp simd
    for (int64_t c = 0; c < width; ++c) {
      EW_UNROLL for (int i = 0; i < kKr; ++i) packed[c * kKr + i] =
          static_cast<Weight>(bytes[kIsTransposed ? c * pitch + k + i : (k + i) * pitch + c] - kMiddle);
    }
  }
}

// [rows, depth] times [depth, columns], of float matrices that are quantized on the way in: the left to uint8
// or int16, and the right to int8.
template <class Input>
class QuantizedProduct {
 public:
  struct Params {
    float left_scale;
    int64_t left_zero;
    float right_scale, factor;
    bool is_right_transposed;
    bool is_left_int16;  // which needs int16 kernels, and has no zero point
  };

  QuantizedProduct(const kernels::Kernels& kernels, GemmKernels<Input> gemm, int64_t depth, int64_t columns,
                   const Params& params)
      : kernels_(kernels),
        panels_(gemm, columns, {{0, depth}}),
        depth_(depth),
        columns_(columns),
        pitch_(round_up(depth, panels_.kernel().kr)),
        params_(params),
        quantize_left_(kernels, depth, params.left_scale, params.left_zero),
        quantize_right_(kernels, params.is_right_transposed ? depth : columns, params.right_scale, kMiddle),
        scales_(panels_.width(), params.left_scale * params.right_scale * params.factor),
        zeros_(panels_.width()) {
    for (int64_t row = 0; row < kQueriesAtOnce; ++row) row_offsets_.push_back(row * pitch_);
  }

  // Each panel's initial sums, and then the panels.
  int64_t packed_bytes() const {
    return round_up(
        panels_.count() * (4 * panels_.width() + panels_.panel_elements() * int64_t{sizeof(Weight)}),
        kAlignment);
  }
  // Room for the right matrix as bytes, or for sums and the left matrix as bytes and widened.
  int64_t scratch_bytes() const {
    return std::max(pitch_ * padded_columns(), kQueriesAtOnce * (4 * panels_.width() + 3 * pitch_));
  }

  template <bool kIsTransposed>
  void pack(StridedMatrix<const float> right, std::byte* packed, std::byte* scratch) const {
    const int64_t width = panels_.width(), pitch = kIsTransposed ? pitch_ : padded_columns();
    auto* bytes = reinterpret_cast<uint8_t*>(scratch);
    std::fill_n(bytes, pitch_ * padded_columns(), kMiddle);
    quantize_right_(right.data, right.row_stride, kIsTransposed ? columns_ : depth_, bytes, pitch);
    constexpr int kNarrow = sizeof(Weight) == 1 ? 4 : 1;  // a kernel's kr is this, or twice this
    const auto pack_panel = panels_.kernel().kr == kNarrow ? pack_bytes<kNarrow, kIsTransposed, Weight>
                                                           : pack_bytes<2 * kNarrow, kIsTransposed, Weight>;
    for (int64_t panel = 0; panel < panels_.count(); ++panel)
      pack_panel(bytes + panel * width * (kIsTransposed ? pitch : 1), pitch, pitch_, width,
                 const_cast<Weight*>(weights_of(packed, panel)));

    // The kernels for bytes do not subtract the left matrix's zero point. So the sums start at minus those of
    // a row of zero points.
    auto* initial = reinterpret_cast<int32_t*>(packed);
    std::fill_n(initial, padded_columns(), 0);
    if (sizeof(Input) > 1 || params_.left_zero == panels_.kernel().input_offset) return;
    std::fill_n(bytes, pitch_, params_.left_zero);
    for (int64_t panel = 0; panel < panels_.count(); ++panel)
      sum(reinterpret_cast<const Input*>(bytes), 1, packed, panel, initial + panel * width);
    std::transform(initial, initial + padded_columns(), initial,
                   [](int32_t x) { return static_cast<int32_t>(0u - x); });
  }

  // result = left * right + addend, for at most kQueriesAtOnce rows. The addend's data may be null.
  void multiply(StridedMatrix<const float> left, int64_t rows, const std::byte* packed,
                StridedMatrix<const float> addend, StridedMatrix<float> result, std::byte* scratch) const {
    const int64_t width = panels_.width();
    auto* sums = reinterpret_cast<int32_t*>(scratch);
    auto* input = reinterpret_cast<Input*>(sums + kQueriesAtOnce * width);
    quantize_left(left, rows, input);

    for (int64_t panel = 0, first = 0; panel < panels_.count(); ++panel, first += width) {
      sum(input, rows, packed, panel, sums);

      kernels_.requantize_i32({.sums = sums,
                               .sums_stride = width,
                               .rows = rows,
                               .columns = panels_.columns_of(panel),
                               .scales = scales_.data(),
                               .offsets = zeros_.data(),
                               .rounding = {.clamp = {}},
                               .real_output = result.data + first,
                               .output_stride = result.row_stride,
                               .real_residual = addend.data ? addend.data + first : nullptr,
                               .residual_stride = addend.row_stride});
    }
  }

 private:
  using Weight = kernels::WeightOf<Input>;
  int64_t padded_columns() const { return panels_.count() * panels_.width(); }

  void quantize_left(StridedMatrix<const float> left, int64_t rows, uint8_t* to) const {
    quantize_left_(left.data, left.row_stride, rows, to, pitch_);
  }

  void quantize_left(StridedMatrix<const float> left, int64_t rows, int16_t* to) const {
    if (params_.is_left_int16)
      return kernels_.quantize_i16({left.data, left.row_stride, to, pitch_, rows, depth_},
                                   1 / params_.left_scale);
    auto* bytes = reinterpret_cast<uint8_t*>(to + kQueriesAtOnce * pitch_);
    quantize_left(left, rows, bytes);
    kernels_.subtract_zero_i16({bytes, 0, to, 0, 1, rows * pitch_}, static_cast<int32_t>(params_.left_zero));
  }

  void sum(const Input* input, int64_t rows, const std::byte* packed, int64_t panel, int32_t* sums) const {
    const int64_t width = panels_.width();
    panels_.multiply({.input = input,
                      .row_offsets = row_offsets_.data(),
                      .rows = rows,
                      .weights = weights_of(packed, panel),
                      .initial = reinterpret_cast<const int32_t*>(packed) + panel * width,
                      .output = sums,
                      .output_stride = width,
                      .columns = width},
                     sums);
  }

  const Weight* weights_of(const std::byte* packed, int64_t panel) const {
    return reinterpret_cast<const Weight*>(packed + 4 * panels_.count() * panels_.width()) +
           panel * panels_.panel_elements();
  }

  const kernels::Kernels& kernels_;
  Panels<Input> panels_;
  int64_t depth_, columns_, pitch_;
  Params params_;
  MatrixQuantizer quantize_left_, quantize_right_;
  std::vector<float> scales_, zeros_;
  std::vector<int64_t> row_offsets_;
};

template <class Input>
Routine attention_with(GemmKernels<Input> gemm, const ops::Attention& op, const StepContext& step) {
  const AttentionProblem p(step);
  const ops::Attention::Quantization& q = op.quantization;
  const QuantizedProduct<Input> scoring(step.kernels, gemm, p.depth, p.keys,
                                        {q.query_scale, q.query_zero, q.key_scale, op.scale, true, false});
  const QuantizedProduct<int16_t> mixing(step.kernels, step.kernels.gemm_i16, p.keys, p.width,
                                         {q.probability_scale, 0, q.value_scale, 1, false, true});
  const int64_t stride = round_up(p.keys, kAlignment / 4), score_bytes = 4 * kQueriesAtOnce * stride;

  const auto attend = [=, softmax = step.kernels.softmax](const AttentionHead& head, std::byte* scratch) {
    auto* scores = reinterpret_cast<float*>(scratch);
    std::byte *keys = scratch + score_bytes, *values = keys + scoring.packed_bytes(),
              *spare = values + mixing.packed_bytes();
    scoring.template pack<true>(head.keys, keys, spare);
    mixing.pack<false>(head.values, values, spare);
    for (int64_t row = head.first_row; row < head.end_row; row += kQueriesAtOnce) {
      const int64_t rows = std::min(kQueriesAtOnce, head.end_row - row);
      scoring.multiply({head.queries.row(row), head.queries.row_stride}, rows, keys,
                       {head.mask.row(row), head.mask.row_stride}, {scores, stride}, spare);
      for (int64_t i = 0; i < rows; ++i) softmax(scores + i * stride, scores + i * stride, p.keys);
      mixing.multiply({scores, stride}, rows, values, {}, {head.output.row(row), head.output.row_stride},
                      spare);
    }
  };
  return {step.kernel_name(sizeof(Input) == 1 ? "attention_u8" : "attention_i16"),
          [p, attend](const Call& call) { p.for_each_head(call, attend); },
          score_bytes + scoring.packed_bytes() + mixing.packed_bytes() +
              std::max(scoring.scratch_bytes(), mixing.scratch_bytes())};
}

}  // namespace

// Keys and values are not known in advance, so a kernel that could saturate is of no use.
Routine integer_attention(const ops::Attention& op, const StepContext& step) {
  const GemmKernels<uint8_t> bytes = step.kernels.gemm_u8;
  return bytes.empty() || bytes[0].needs_small_pairs ? attention_with(step.kernels.gemm_i16, op, step)
                                                     : attention_with(bytes, op, step);
}

}  // namespace edgewise::runtime
