// Depthwise convolution on the float kernel. Quantized layers use it too: their sums are integers below 2^24,
// which floats hold exactly. So do groups too thin for a GEMM: for each of a group's inputs, a plane repeats
// that input for every output, and the planes of a row count as further rows of taps.
#include "engine/runtime/conv/channelwise.h"
#include "engine/runtime/conv/methods.h"

namespace edgewise::runtime {
namespace {

class DepthwiseConv {
 public:
  DepthwiseConv(const ConvProblem& p, const StepContext& step)
      : p_(p), kernels_(&step.kernels), planes_(p.input.channels / p.groups) {
    const Tensor& weights = *step.constants[ops::Conv::kWeights];
    const int64_t channels = p.output.channels, rows = p.window.rows.size, columns = p.window.columns.size;
    // From [channels, planes, rows, columns] to [rows, planes, columns, channels], as floats.
    packed_ = step.store.packed_floats(weights.elements(), [&](float* packed) {
      const std::vector<float> values = weights.to_vector<float>();
      for (int64_t c = 0, i = 0; c < channels; ++c) {
        for (int64_t line = 0; line < planes_ * rows; ++line) {
          for (int64_t x = 0; x < columns; ++x)
            packed[((line % rows * planes_ + line / rows) * columns + x) * channels + c] = values[i++];
        }
      }
    });
    for (int64_t i = 0; !p.is_depthwise() && i < planes_ * channels; ++i)
      picks_.push_back(static_cast<int32_t>(i % channels / (channels / p.groups) * planes_ + i / channels));
  }

  // Float depthwise layers read their input in place.
  Routine in_place(const ops::Conv& op, const StepContext& step, double band_scale) const {
    const int64_t min_rows = std::max<int64_t>(std::llround(band_scale), 1);
    const int64_t max_rows = min_rows * divide_up(64 << 10, p_.output.width * p_.output.channels);
    return routine(
        step.kernel_name("depthwise_f32"), min_rows, max_rows, 0, [op, conv = *this](const Band& band) {
          for_each_channel_block(conv.p_, band, conv.p_.output.channels, [&](int64_t first, int64_t count) {
            conv.run_in_place(op, band, first, count);
          });
        });
  }

  // Other layers copy a block of channels at a time into a ring buffer of rows, which stays in the L1 cache.
  template <class Op>
  Routine staged(const Op& op, const StepContext& step, double band_scale) const {
    constexpr int64_t kFloatsAtOnce = 6 << 10;
    const ops::WindowAxis& rows = p_.window.rows;
    const int64_t for_a_channel = 1 + p_.output.width + ring_rows() * planes_ * p_.input.width;
    const int64_t fitting = std::llround(band_scale * kFloatsAtOnce) / for_a_channel;
    const int64_t channels = std::max(fitting / kPartChannels * kPartChannels, kPartChannels);
    const int64_t floats =
        spare_floats() + std::min(channels + kPartChannels, p_.output.channels) * for_a_channel;
    // Each band stages again the rows that it shares with the one before.
    const int64_t min_rows = std::max<int64_t>(4 * (rows.reach() - rows.stride) / rows.stride, 1);
    const std::string name = fmt::format("{}_{}", picks_.empty() ? "depthwise" : "thin_groups",
                                         std::is_same_v<Op, ops::Conv> ? "f32" : "u8");
    return routine(step.kernel_name(name), min_rows, std::max<int64_t>(min_rows, 28), 4 * floats,
                   [op, channels, conv = *this](const Band& band) {
                     for_each_channel_block(conv.p_, band, channels, [&](int64_t first, int64_t count) {
                       conv.run_staged(op, band, first, count);
                     });
                   });
  }

 private:
  using Row = kernels::DepthwiseRow<float>;

  // The start of scratch memory holds a pointer for each row of taps.
  int64_t pointer_bytes() const {
    return round_up(planes_ * p_.window.rows.size * sizeof(float*), kAlignment);
  }
  // After the pointers comes room for one quantized row as floats, before it is split into planes.
  int64_t spare_floats() const {
    return picks_.empty() ? 0 : round_up(p_.input.width * p_.input.channels, kAlignment);
  }
  int64_t ring_rows() const { return std::min(p_.window.rows.reach(), p_.input.height); }

  Routine routine(std::string kernel, int64_t min_rows, int64_t max_rows, int64_t scratch_bytes,
                  std::function<void(const Band&)> run) const {
    RowWork work = channelwise_work(p_, min_rows, max_rows, packed_.type().bytes());
    work.run = std::move(run);
    Routine result = Routine::of_rows(std::move(kernel), std::move(work), pointer_bytes() + scratch_bytes);
    result.packed_inputs = {ops::Conv::kWeights};
    return result;
  }

  // row_at(y) gives the planes of an input row.
  template <class RowAt>
  Row arguments(const Band& band, int64_t row, int64_t first, int64_t channels, const RowAt& row_at) const {
    const ops::WindowAxis& rows = p_.window.rows;
    const int64_t y = row % p_.output.height;
    const ops::WindowAxis::Taps taps = rows.taps_within(y, 0, p_.input.height);
    auto* pointers = reinterpret_cast<const float**>(band.scratch);
    Row d = depthwise_row<float>(p_, channels);
    d.rows = pointers;
    d.tap_rows = taps.count * planes_;
    d.weights = packed_.values<float>().data() +
                (taps.count ? taps.first : 0) * planes_ * d.tap_columns * d.weight_pitch + first;
    for (int64_t tap = 0; tap < taps.count; ++tap) {
      const float* start = row_at(rows.start(y) + (taps.first + tap) * rows.dilation);
      for (int64_t plane = 0; plane < planes_; ++plane)
        *pointers++ = start + plane * p_.input.width * channels;
    }
    return d;
  }

  void compute(const ops::Conv& op, const Band& band, int64_t row, int64_t first, Row& d) const {
    const int64_t pixel = row * p_.output.width;
    const auto* residual = band.input<float>(ops::Conv::kResidual, pixel * p_.residual_pitch + first);
    d.bias = band.input<float>(ops::Conv::kBias, first);
    d.output = band.output<float>(pixel * p_.output_pitch + first);
    d.output_pitch = p_.output_pitch;
    if (!residual) d.clamp = op.clamp;
    kernels_->depthwise(d);
    for (int64_t x = 0; residual && x < p_.output.width; ++x) {
      float* sums = d.output + x * p_.output_pitch;
      kernels_->binary({ops::BinaryKind::kAdd, op.clamp},
                       {sums, 1, residual + x * p_.residual_pitch, 1, sums, d.channels});
    }
  }

  void compute(const ops::QuantizedConv& op, const Band& band, int64_t row, int64_t first,
               const Row& d) const {
    kernels_->depthwise(d);
    kernels_->requantize_f32(requantization(op, p_, band, d.output, d.channels, row * p_.output.width,
                                            p_.output.width, first, d.channels));
  }

  void pick(const float* from, int64_t pitch, int64_t first, int64_t channels, float* to) const {
    for (int64_t plane = 0; plane < planes_; ++plane, to += p_.input.width * channels) {
      kernels_->pick_columns({from, pitch, to, channels, p_.input.width, channels}, p_.input.channels,
                             &picks_[plane * p_.output.channels + first]);
    }
  }

  void stage(const ops::Conv& /*op*/, const Band& band, int64_t y, int64_t first, int64_t channels,
             float* to) const {
    pick(p_.input_row<float>(band, y), p_.input_pitch, first, channels, to);
  }

  void stage(const ops::QuantizedConv& op, const Band& band, int64_t y, int64_t first, int64_t channels,
             float* to) const {
    const auto subtract_zero = [&](int64_t from, int64_t count, float* floats, int64_t pitch) {
      kernels_->subtract_zero_f32(
          {p_.input_row<uint8_t>(band, y) + from, p_.input_pitch, floats, pitch, p_.input.width, count},
          input_zero(op));
    };
    if (picks_.empty()) return subtract_zero(first, channels, to, channels);
    auto* spare = reinterpret_cast<float*>(band.scratch + pointer_bytes());
    const int64_t from = picks_[first];
    subtract_zero(from, picks_[first + channels - 1] + planes_ - from, spare + from, p_.input.channels);
    pick(spare, p_.input.channels, first, channels, to);
  }

  void run_in_place(const ops::Conv& op, const Band& band, int64_t first, int64_t channels) const {
    for (int64_t row = band.first; row < band.first + band.count; ++row) {
      Row d = arguments(band, row, first, channels,
                        [&](int64_t y) { return p_.input_row<float>(band, y) + first; });
      d.input_pitch = p_.input_pitch;
      compute(op, band, row, first, d);
    }
  }

  template <class Op>
  void run_staged(const Op& op, const Band& band, int64_t first, int64_t channels) const {
    const ops::WindowAxis& rows = p_.window.rows;
    float* zeros = reinterpret_cast<float*>(band.scratch + pointer_bytes()) + spare_floats();
    float *sums = std::fill_n(zeros, channels, 0.0f), *ring = sums + p_.output.width * channels;
    const auto row_at = [&](int64_t y) {
      return ring + y % ring_rows() * planes_ * p_.input.width * channels;
    };
    int64_t ready = 0;
    for (int64_t row = band.first; row < band.first + band.count; ++row) {
      const int64_t top = rows.start(row % p_.output.height);
      for (ready = std::max(ready, top); ready < std::min(top + rows.reach(), p_.input.height); ++ready)
        stage(op, band, ready, first, channels, row_at(ready));
      Row d = arguments(band, row, first, channels, row_at);
      d.bias = zeros;
      d.output = sums;
      compute(op, band, row, first, d);
    }
  }

  ConvProblem p_;
  const kernels::Kernels* kernels_;
  int64_t planes_;
  Tensor packed_;
  std::vector<int32_t> picks_;  // each plane's input for each output; none for a depthwise layer
};

// The kernel keeps the FMA units busy for about two thirds of the time.
double depthwise_cost(const ConvProblem& p, bool is_staged) {
  constexpr double kCostOfProduct = 1.5, kCostOfStaging = 4;
  const double for_a_lane = kCostOfProduct * p.window.area() * p.pixels() +
                            (is_staged ? kCostOfStaging * p.input.height * p.input.width : 0);
  return for_a_lane * p.output.channels * p.input.channels / p.groups;
}

}  // namespace

ConvMethod depthwise_method(const ops::Conv& op, const ConvProblem& p, const StepContext& step) {
  return {depthwise_cost(p, !p.is_depthwise()), [&](double band_scale) {
            const DepthwiseConv conv(p, step);
            return p.is_depthwise() ? conv.in_place(op, step, band_scale) : conv.staged(op, step, band_scale);
          }};
}

ConvMethod depthwise_method(const ops::QuantizedConv& op, const ConvProblem& p, const StepContext& step) {
  return {depthwise_cost(p, true),
          [&](double band_scale) { return DepthwiseConv(p, step).staged(op, step, band_scale); }};
}

}  // namespace edgewise::runtime
