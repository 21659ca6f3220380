// Quantized depthwise convolution with 4-way dot products. The rows under a window are interleaved, four at a
// time, so that one instruction takes a column of taps: in registers for a 3x3 window, and otherwise in
// scratch memory. Strips of a few pixels keep the work in the L1 cache.
#include "engine/runtime/conv/channelwise.h"
#include "engine/runtime/conv/methods.h"

namespace edgewise::runtime {
namespace {

// Whether the kernel for 3x3 windows takes a block of channels. Missing rows have zero weights.
bool slides(const ops::Window& window, int64_t channels) {
  const ops::WindowAxis& columns = window.columns;
  return window.rows.size <= 3 && columns.size == 3 && columns.dilation == 1 && columns.stride <= 2 &&
         channels >= kernels::Depthwise3x3::kMinChannels;
}

class DepthwiseDotConv {
 public:
  DepthwiseDotConv(const ops::QuantizedConv& op, const ConvProblem& p, const StepContext& step,
                   double band_scale)
      : op_(op), p_(p), kernels_(step.kernels), quads_(divide_up(p.window.rows.size, 4)) {
    const int64_t lanes = std::llround(band_scale * (5 << 10));
    if (slides(p.window, p.output.channels)) {
      pixels_ = std::clamp<int64_t>(lanes / kWidestVector, 1, p.output.width);
      channels_ = channels_within(lanes / pixels_);
    } else {
      // The pixels of one of the kernel's tiles lie `dilation` apart.
      const int64_t tile = kernels::DepthwiseRow<int32_t>::kPixels * p.window.columns.dilation;
      const int64_t for_a_channel = quads_ * (columns_under(tile) + p.window.columns.size) + tile;
      channels_ = channels_within(lanes / for_a_channel);
      pixels_ = std::min(std::max(lanes / for_a_channel / channels_, int64_t{1}) * tile, p.output.width);
    }
    outside_.assign(std::min(columns_under(pixels_), p.input.width) * p.input_pitch + p.input.channels,
                    op.input_zero);
    packed_ =
        step.store.packed(4 * (1 + quads_ * p.window.columns.size) * p.output.channels, [&](std::byte* to) {
          pack(step.constants[ops::QuantizedConv::kWeights]->values<int8_t>().data(), to);
        });
  }

  int64_t packed_bytes() const { return packed_.elements(); }
  int64_t scratch_bytes() const {
    return pointer_bytes() + 4 * (pixels_ + quads_ * columns_under(pixels_)) *
                                 std::min(channels_ + kPartChannels, p_.output.channels);
  }

  void run(const Band& band) const {
    for_each_channel_block(p_, band, channels_, [&](int64_t first, int64_t channels) {
      for (int64_t row = band.first; row < band.first + band.count; ++row) {
        find_rows(band, row % p_.output.height, first);
        for (int64_t x = 0; x < p_.output.width; x += pixels_) {
          const kernels::Requantization<int32_t> output =
              requantization(op_, p_, band, sums(band), channels, row * p_.output.width + x,
                             std::min(pixels_, p_.output.width - x), first, channels);
          slides(p_.window, channels) ? slide(band, x, first, output)
                                      : zip_and_multiply(band, x, first, output);
        }
      }
    });
  }

 private:
  static constexpr int64_t kWidestVector = 64;

  int64_t channels_within(int64_t limit) const {
    return std::min(std::max(limit / kWidestVector, int64_t{1}) * kWidestVector, p_.output.channels);
  }
  int64_t columns_under(int64_t pixels) const {
    return (pixels - 1) * p_.window.columns.stride + p_.window.columns.reach();
  }
  // Scratch memory starts with a pointer to each input row, and one to each row of quads.
  int64_t pointer_bytes() const { return round_up(5 * quads_ * sizeof(void*), kAlignment); }
  int32_t* sums(const Band& band) const { return reinterpret_cast<int32_t*>(band.scratch + pointer_bytes()); }
  const int32_t* initial(int64_t channel) const {
    return reinterpret_cast<const int32_t*>(packed_.bytes().data()) + channel;
  }
  // A row that find_rows() found, from one of its columns.
  const uint8_t* from_column(const uint8_t* row, int64_t column) const {
    return row ? row + column * p_.input_pitch : outside_.data();
  }

  // Each channel's initial sum, and then [quads, columns, channels, 4] from [channels, rows, columns].
  void pack(const int8_t* weights, std::byte* packed) const {
    const int64_t channels = p_.output.channels, columns = p_.window.columns.size;
    auto* initial = reinterpret_cast<uint32_t*>(packed);
    auto* quads = reinterpret_cast<int8_t*>(initial + channels);
    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t tap = 0; tap < p_.window.area(); ++tap, ++weights) {
        const int64_t y = tap / columns, x = tap % columns;
        quads[((y / 4 * columns + x) * channels + c) * 4 + y % 4] = *weights;
        initial[c] += *weights * (kernels_.depthwise_dots->input_offset - input_zero(op_));
      }
    }
  }

  // Null for a row of padding, or one past the window.
  void find_rows(const Band& band, int64_t y, int64_t channel) const {
    const ops::WindowAxis& rows = p_.window.rows;
    auto* found = reinterpret_cast<const uint8_t**>(band.scratch);
    for (int64_t tap = 0; tap < 4 * quads_; ++tap) {
      const int64_t row = rows.start(y) + tap * rows.dilation;
      const bool is_inside = tap < rows.size && row >= 0 && row < p_.input.height;
      found[tap] = is_inside ? p_.input_row<uint8_t>(band, row) + channel : nullptr;
    }
  }

  // Writes `columns` pixels of quads from column `left`, with their padding.
  void zip(const uint8_t* const* rows, int64_t left, int64_t columns, int64_t channels, int32_t* to) const {
    const kernels::DepthwiseDots& dots = *kernels_.depthwise_dots;
    const int64_t before = std::clamp<int64_t>(-left, 0, columns),
                  inside = std::clamp<int64_t>(p_.input.width - left - before, 0, columns - before);
    const auto fill = [&](int64_t first, int64_t count) {
      if (count > 0)
        std::memset(to + first * channels, input_zero(op_) - dots.input_offset, 4 * count * channels);
    };
    fill(0, before);
    fill(before + inside, columns - before - inside);
    if (inside == 0) return;
    const auto start = [&](int i) { return from_column(rows[i], left + before); };
    using Block = kernels::Block<uint8_t, int32_t>;
    to += before * channels;
    dots.zip(p_.input_pitch == channels ? Block{start(0), 0, to, 0, 1, inside * channels}
                                        : Block{start(0), p_.input_pitch, to, channels, inside, channels},
             {start(1), start(2), start(3)});
  }

  // The next two write a strip of pixels from `x`, and of channels from `first`.
  void slide(const Band& band, int64_t x, int64_t first,
             const kernels::Requantization<int32_t>& output) const {
    const auto* rows = reinterpret_cast<const uint8_t* const*>(band.scratch);
    const int64_t left = p_.window.columns.start(x), skipped = std::clamp<int64_t>(left, 0, p_.input.width);
    kernels_.depthwise_dots->row_3x3({.rows = {from_column(rows[0], skipped), from_column(rows[1], skipped),
                                               from_column(rows[2], skipped)},
                                      .input_width = p_.input.width - skipped,
                                      .input_pitch = p_.input_pitch,
                                      .stride = p_.window.columns.stride,
                                      .pad_before = skipped - left,
                                      .zero_point = static_cast<uint8_t>(op_.input_zero),
                                      .initial = initial(first),
                                      .weights = initial(first) + p_.output.channels,
                                      .weight_pitch = p_.output.channels,
                                      .sums = sums(band)},
                                     output);
  }

  void zip_and_multiply(const Band& band, int64_t x, int64_t first,
                        const kernels::Requantization<int32_t>& output) const {
    const int64_t channels = output.columns;
    const auto* rows = reinterpret_cast<const uint8_t* const*>(band.scratch);
    auto* zipped = reinterpret_cast<int32_t**>(band.scratch) + 4 * quads_;
    auto d = depthwise_row<int32_t>(p_, channels);
    d.output = sums(band);
    d.output_width = output.rows;
    d.input_width = columns_under(d.output_width);
    d.pad_before = 0;
    d.bias = initial(first);
    d.weights = d.bias + p_.output.channels;
    d.rows = zipped;
    d.tap_rows = quads_;
    for (int64_t quad = 0; quad < quads_; ++quad) {
      zipped[quad] = d.output + (d.output_width + quad * d.input_width) * channels;
      zip(rows + 4 * quad, p_.window.columns.start(x), d.input_width, channels, zipped[quad]);
    }
    kernels_.depthwise_dots->row(d);
    kernels_.requantize_i32(output);
  }

  ops::QuantizedConv op_;
  ConvProblem p_;
  const kernels::Kernels& kernels_;
  int64_t quads_, channels_, pixels_;
  std::vector<uint8_t> outside_;  // a row of zero points
  Tensor packed_;
};

}  // namespace

// Interleaving in memory pays only for several rows, and reads every column under a window, even between the
// taps.
bool suits_depthwise_dots(const ConvProblem& p) {
  const ops::WindowAxis& columns = p.window.columns;
  return p.is_depthwise() &&
         (slides(p.window, p.output.channels) ||
          (p.window.rows.size > 1 && columns.dilation <= 2 && columns.stride <= columns.size));
}

ConvMethod depthwise_dot_method(const ops::QuantizedConv& op, const ConvProblem& p, const StepContext& step) {
  const double products = round_up(p.window.rows.size, 4) / 4.0 * p.window.columns.size;
  return {products * p.pixels() * p.output.channels, [&](double band_scale) {
            const auto conv = std::make_shared<const DepthwiseDotConv>(op, p, step, band_scale);
            RowWork work = channelwise_work(p, 1, divide_up(64 << 10, p.output.width * p.output.channels),
                                            conv->packed_bytes());
            work.run = [conv](const Band& band) { conv->run(band); };
            Routine routine =
                Routine::of_rows(step.kernel_name("depthwise_dot"), std::move(work), conv->scratch_bytes());
            routine.packed_inputs = {ops::QuantizedConv::kWeights};
            return routine;
          }};
}

}  // namespace edgewise::runtime
