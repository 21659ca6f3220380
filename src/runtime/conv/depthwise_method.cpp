// Depthwise convolution. The quantized kind runs on the float kernel too: its sums are whole numbers below
// 2^24, which floats hold exactly, and an FMA does as many of them at once as any integer instruction that we
// could use.
#include "runtime/conv/methods.h"

namespace edgewise::runtime {
namespace {

class DepthwiseConv {
 public:
  DepthwiseConv(const ConvProblem& p, const StepContext& step) : p_(p), kernels_(&step.kernels) {
    const Tensor& weights = *step.constants[ops::Conv::kWeights];
    // From [channels, 1, rows, columns] to [rows, columns, channels], as floats.
    packed_ = step.store.packed(weights.elements() * 4, [&](std::byte* packed) {
      const std::vector<float> values = weights.to_vector<float>();
      const int64_t channels = p.input.channels, area = p.window.area();
      for (int64_t c = 0; c < channels; ++c) {
        for (int64_t tap = 0; tap < area; ++tap)
          reinterpret_cast<float*>(packed)[tap * channels + c] = values[c * area + tap];
      }
    });
    weights_ = reinterpret_cast<const float*>(packed_.bytes().data());
  }

  // The start of scratch memory holds a pointer for each row of taps.
  int64_t pointer_bytes() const { return round_up(p_.window.rows.size * sizeof(float*), kAlignment); }

  template <class Run>
  Routine routine(std::string kernel, int64_t least_rows, int64_t most_rows, int64_t scratch_bytes,
                  Run run) const {
    RowWork work = p_.row_work();
    if (p_.is_pointwise()) least_rows = most_rows = divide_up(4096, p_.input.channels);
    work.least_rows = least_rows;
    work.most_rows = most_rows;
    work.most_parts = divide_up(p_.input.channels, kPartChannels);
    work.prefers_parts = p_.output.height < 2 * std::max<int64_t>(least_rows, 4);
    work.weight_bytes = packed_.elements();
    work.ring_inputs = {0};
    work.run = [conv = *this, run](const Band& band) { run(conv, band); };
    Routine result = Routine::of_rows(std::move(kernel), std::move(work), pointer_bytes() + scratch_bytes);
    result.packed_inputs = {ops::Conv::kWeights};
    return result;
  }

  void run_floats(const Band& band, const ops::Clamp& clamp) const {
    const int64_t first = channel_of(band, band.part), channels = channel_of(band, band.part + 1) - first;
    for (int64_t row = band.first; row < band.first + band.count; ++row) {
      auto d = arguments(band, row, first, channels,
                         [&](int64_t y) { return p_.input_row<float>(band, y) + first; });
      const int64_t pixel = row * p_.output.width;
      const auto* residual = band.input<float>(ops::Conv::kResidual, pixel * p_.residual_pitch + first);
      d.input_pitch = p_.input_pitch;
      d.bias = band.input<float>(ops::Conv::kBias, first);
      d.output = band.output<float>(pixel * p_.output_pitch + first);
      d.output_pitch = p_.output_pitch;
      if (!residual) d.clamp = clamp;
      kernels_->depthwise(d);
      for (int64_t x = 0; residual && x < p_.output.width; ++x) {
        float* sums = d.output + x * p_.output_pitch;
        kernels_->binary({ops::BinaryKind::kAdd, clamp},
                         {sums, 1, residual + x * p_.residual_pitch, 1, sums, channels});
      }
    }
  }

  // Levels become floats a block of channels at a time, in a ring of rows that stays in the nearest cache.
  int64_t ring_rows() const { return std::min(p_.window.rows.reach(), p_.input.height); }
  int64_t floats_for_a_channel() const { return 1 + p_.output.width + ring_rows() * p_.input.width; }

  void run_levels(const Band& band, const ops::QuantizedConv& op, int64_t most_channels) const {
    const int64_t end = channel_of(band, band.part + 1);
    for (int64_t first = channel_of(band, band.part), channels = 0; first < end; first += channels) {
      // A last few channels would fill no vector, so they join the block before them.
      channels = end - first < most_channels + kPartChannels / 2 ? end - first : most_channels;
      run_block(band, op, first, channels);
    }
  }

  static constexpr int64_t kPartChannels = 32;

 private:
  int64_t channel_of(const Band& band, int64_t part) const {
    return std::min(p_.input.channels,
                    divide_up(p_.input.channels, kPartChannels) * part / band.parts * kPartChannels);
  }

  // All that does not depend on where the pixels lie. row_at(y) gives an input row.
  template <class RowAt>
  kernels::DepthwiseRow arguments(const Band& band, int64_t row, int64_t first, int64_t channels,
                                  const RowAt& row_at) const {
    const ops::Slide &rows = p_.window.rows, &columns = p_.window.columns;
    const int64_t y = row % p_.output.height;
    const ops::Slide::Taps taps = rows.taps_within(y, 0, p_.input.height);
    auto* pointers = reinterpret_cast<const float**>(band.scratch);
    for (int64_t tap = 0; tap < taps.count; ++tap)
      pointers[tap] = row_at(rows.start(y) + (taps.first + tap) * rows.dilation);
    return {.rows = pointers,
            .tap_rows = taps.count,
            .input_width = p_.input.width,
            .weights = weights_ + (taps.count ? taps.first : 0) * columns.size * p_.input.channels + first,
            .weight_pitch = p_.input.channels,
            .tap_columns = columns.size,
            .stride = columns.stride,
            .dilation = columns.dilation,
            .pad_before = columns.pad_before,
            .output_width = p_.output.width,
            .channels = channels};
  }

  void run_block(const Band& band, const ops::QuantizedConv& op, int64_t first, int64_t channels) const {
    const ops::Slide& rows = p_.window.rows;
    auto* zeros = reinterpret_cast<float*>(band.scratch + pointer_bytes());
    float *sums = std::fill_n(zeros, channels, 0.0f), *ring = sums + p_.output.width * channels;
    const auto row_at = [&](int64_t y) { return ring + y % ring_rows() * p_.input.width * channels; };
    int64_t ready = 0;
    for (int64_t row = band.first; row < band.first + band.count; ++row) {
      const int64_t top = rows.start(row % p_.output.height);
      for (ready = std::max(ready, top); ready < std::min(top + rows.reach(), p_.input.height); ++ready) {
        kernels_->centre_f32({p_.input_row<uint8_t>(band, ready) + first, p_.input_pitch, row_at(ready),
                              channels, p_.input.width, channels},
                             input_zero(op));
      }
      auto d = arguments(band, row, first, channels, row_at);
      d.input_pitch = d.output_pitch = channels;
      d.bias = zeros;
      d.output = sums;
      kernels_->depthwise(d);
      kernels_->requantize_f32(requantization(op, p_, band, sums, channels, row * p_.output.width,
                                              p_.output.width, first, channels));
    }
  }

  ConvProblem p_;
  const kernels::Kernels* kernels_;
  Tensor packed_;
  const float* weights_;
};

}  // namespace

ConvMethod depthwise_method(const ops::Conv& op, const ConvProblem& p, const StepContext& step) {
  return {0, [&](double stretch) {
            const int64_t least_rows = std::max<int64_t>(std::llround(stretch), 1);
            const int64_t most_rows = least_rows * divide_up(64 << 10, p.output.width * p.output.channels);
            return DepthwiseConv(p, step).routine(
                step.kernel_name("depthwise_f32"), least_rows, most_rows, 0,
                [clamp = op.clamp](const DepthwiseConv& conv, const Band& band) {
                  conv.run_floats(band, clamp);
                });
          }};
}

ConvMethod depthwise_method(const ops::QuantizedConv& op, const ConvProblem& p, const StepContext& step) {
  return {
      0, [&](double stretch) {
        constexpr int64_t kFloatsAtOnce = 6 << 10, kUnit = DepthwiseConv::kPartChannels;
        const DepthwiseConv conv(p, step);
        const int64_t fitting = std::llround(stretch * kFloatsAtOnce) / conv.floats_for_a_channel();
        const int64_t channels = std::max(fitting / kUnit * kUnit, kUnit);
        // Each band converts again the rows that it shares with the one before.
        const int64_t least_rows =
            std::max<int64_t>(4 * (p.window.rows.reach() - p.window.rows.stride) / p.window.rows.stride, 1);
        return conv.routine(step.kernel_name("depthwise_u8"), least_rows, std::max<int64_t>(least_rows, 28),
                            std::min(channels + kUnit, p.input.channels) * conv.floats_for_a_channel() * 4,
                            [op, channels](const DepthwiseConv& self, const Band& band) {
                              self.run_levels(band, op, channels);
                            });
      }};
}

}  // namespace edgewise::runtime
