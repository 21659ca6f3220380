// A convolution runs in bands of output rows. Where a band's input needs padding or another element type, it
// is staged in scratch memory first, so that the kernels see one dense block that is already in cache.
#pragma once

#include <algorithm>

#include "ops/convolution.h"
#include "runtime/routine.h"

namespace edgewise::runtime {

// A convolution, channels last. A dense layer or a 1x1 window is one column of pixels.
struct ConvProblem {
  ops::ImageShape input, output;
  ops::Window window;
  int64_t groups;

  static Result<ConvProblem> of(const ops::ConvGeometry& geometry, const StepContext& step);

  bool is_depthwise() const { return groups > 1 && groups == input.channels && groups == output.channels; }
  int64_t padded_width() const { return window.columns.pad_before + input.width + window.columns.pad_after; }
  // The input rows, padding included, under this many output rows.
  int64_t rows_under(int64_t output_rows) const {
    return (output_rows - 1) * window.rows.stride + window.rows.reach();
  }
};

struct Band {
  int64_t image, first_row, rows;
};

// Cuts each image into bands of nearly one height.
class Bands {
 public:
  Bands(const ConvProblem& problem, int64_t bands_per_image)
      : problem_(problem), per_image_(std::clamp<int64_t>(bands_per_image, 1, problem.output.height)) {}

  int64_t count() const { return problem_.output.batch * per_image_; }
  int64_t tallest() const { return divide_up(problem_.output.height, per_image_); }
  Band operator[](int64_t index) const {
    const int64_t height = problem_.output.height / per_image_, taller = problem_.output.height % per_image_;
    const int64_t i = index % per_image_;
    return {index / per_image_, i * height + std::min(i, taller), height + (i < taller)};
  }

  // In elements: where a band starts in the output, and in an input that has no padding.
  int64_t output_offset(const Band& band) const {
    const ops::ImageShape& output = problem_.output;
    return (band.image * output.height + band.first_row) * output.width * output.channels;
  }
  int64_t input_offset(const Band& band) const {
    const ops::ImageShape& input = problem_.input;
    return (band.image * input.height + problem_.window.rows.start(band.first_row)) * input.width *
           input.channels;
  }

  int64_t staged_elements() const {
    return problem_.rows_under(tallest()) * problem_.padded_width() * problem_.input.channels;
  }

  // Writes the band's input with its padding of zeros. copy(from, to, count) converts elements.
  template <class From, class To, class Copy>
  void stage(const Band& band, const From* input, To* staged, const Copy& copy) const {
    const ops::Slide& columns = problem_.window.columns;
    const int64_t channels = problem_.input.channels, row_length = problem_.input.width * channels;
    const int64_t padded_length = problem_.padded_width() * channels;
    const int64_t top = problem_.window.rows.start(band.first_row), rows = problem_.rows_under(band.rows);
    const int64_t above = std::clamp<int64_t>(-top, 0, rows);
    const int64_t inside = std::clamp<int64_t>(problem_.input.height - top, above, rows) - above;
    std::fill_n(staged, above * padded_length, To{0});
    std::fill_n(staged + (above + inside) * padded_length, (rows - above - inside) * padded_length, To{0});
    if (inside == 0) return;
    input += input_offset(band) + above * row_length;
    staged += above * padded_length;
    if (!columns.is_padded()) return copy(input, staged, inside * row_length);
    for (int64_t row = 0; row < inside; ++row, input += row_length) {
      staged = std::fill_n(staged, columns.pad_before * channels, To{0});
      copy(input, staged, row_length);
      staged = std::fill_n(staged + row_length, columns.pad_after * channels, To{0});
    }
  }

 private:
  ConvProblem problem_;
  int64_t per_image_;
};

// The end of a quantized convolution, for the sums of `rows` pixels and `columns` channels whose first is
// element `offset` of the output.
template <class Sum>
kernels::Requantization<Sum> requantization(const ops::QuantizedConv& op, const Call& call, const Sum* sums,
                                            int64_t sums_stride, int64_t rows, int64_t columns,
                                            int64_t offset, int64_t first_channel, int64_t channels) {
  const bool is_real = op.output == DType::kFloat32;
  const auto* residual = call.input<uint8_t>(ops::QuantizedConv::kResidual);
  return {.sums = sums,
          .sums_stride = sums_stride,
          .rows = rows,
          .columns = columns,
          .scales = call.input<float>(ops::QuantizedConv::kScales) + first_channel,
          .offsets = call.input<float>(ops::QuantizedConv::kOffsets) + first_channel,
          .rounding = op.rounding,
          .output = is_real ? nullptr : call.output<uint8_t>() + offset,
          .real_output = is_real ? call.output<float>() + offset : nullptr,
          .output_stride = channels,
          .residual = residual ? residual + offset : nullptr,
          .add = op.add};
}

// In steps/depthwise.cpp. The weights must be constant.
Routine prepare_depthwise(const ops::Conv& op, const ConvProblem& problem, const StepContext& step);
// Empty where the sums could pass what a float holds exactly.
std::optional<Routine> prepare_depthwise(const ops::QuantizedConv& op, const ConvProblem& problem,
                                         const StepContext& step);

// In steps/winograd.cpp. Empty where Winograd's method does not apply or would not pay. The weights must be
// constant.
std::optional<Routine> prepare_winograd(const ops::Conv& op, const ConvProblem& problem,
                                        const StepContext& step);
std::optional<Routine> prepare_winograd(const ops::QuantizedConv& op, const ConvProblem& problem,
                                        const StepContext& step);

}  // namespace edgewise::runtime
