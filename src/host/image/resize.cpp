// A separable filter that widens as the image shrinks, run along one axis and then the other, with 8-bit
// pixels in between. Equalling Pillow 13 fixes the order of the axes, the weights' precision and how they are
// rounded.
#include "host/image/resize.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <numeric>
#include <utility>

#include "base/shape.h"

// Plain x86-64 cannot multiply vectors of 32-bit integers, so these loops get a second form for AVX2.
#if defined(__x86_64__) && !defined(__clang__)
#define EW_PIXEL_LOOP [[gnu::target_clones("avx2", "default")]]
#else
#define EW_PIXEL_LOOP
#endif

namespace edgewise {
namespace {

constexpr int kWeightBits = 22;
constexpr int32_t kRoundingBias = 1 << (kWeightBits - 1);

uint8_t to_pixel(int32_t sum) { return std::clamp(sum >> kWeightBits, 0, 255); }

double triangle(double distance) { return std::max(1 - distance, 0.0); }

// Keys' cubic with a = -1/2.
double cubic(double distance) {
  if (distance < 1) return (1.5 * distance - 2.5) * distance * distance + 1;
  if (distance < 2) return (((distance - 5) * distance + 8) * distance - 4) * -0.5;
  return 0;
}

// For each output position on one axis, a run of source pixels and their weights.
class Taps {
 public:
  Taps(int64_t source_size, const ResizeAxis& axis, Interpolation interpolation) {
    if (interpolation == Interpolation::kNearest || source_size == axis.size) {
      pick_nearest(source_size, axis);
    } else if (interpolation == Interpolation::kBicubic) {
      weigh(source_size, axis, cubic, 2, true);
    } else {
      weigh(source_size, axis, triangle, 1, interpolation == Interpolation::kBilinear);
    }
  }

  int64_t outputs() const { return std::ssize(firsts_); }
  // The source pixels that any output reads are [origin(), origin() + extent()).
  int64_t origin() const { return firsts_[0]; }
  int64_t extent() const { return offset(outputs() - 1) + std::ssize(weights(outputs() - 1)); }
  // Where an output's run starts, counted from origin().
  int64_t offset(int64_t output) const { return firsts_[output] - origin(); }
  std::span<const int32_t> weights(int64_t output) const {
    return {weights_.data() + starts_[output], weights_.data() + starts_[output + 1]};
  }

 private:
  void close_run(int64_t first) {
    firsts_.push_back(first);
    starts_.push_back(std::ssize(weights_));
  }

  void pick_nearest(int64_t source_size, const ResizeAxis& axis) {
    const double step = static_cast<double>(source_size) / axis.size;
    // A running sum, since a product rounds the other way on some pixel borders.
    double centre = step / 2;
    for (int64_t output = 0; output < axis.first + axis.count; ++output, centre += step) {
      if (output < axis.first) continue;
      weights_.push_back(1 << kWeightBits);
      close_run(std::min(static_cast<int64_t>(centre), source_size - 1));
    }
  }

  void weigh(int64_t source_size, const ResizeAxis& axis, double (*filter)(double), double radius,
             bool antialiases) {
    const double step = static_cast<double>(source_size) / axis.size;
    const double widening = antialiases ? std::max(step, 1.0) : 1;
    const double reach = radius * widening;
    std::vector<double> exact;
    for (int64_t output = axis.first; output < axis.first + axis.count; ++output) {
      const double centre = (output + 0.5) * step;
      const auto first = static_cast<int64_t>(std::max(centre - reach + 0.5, 0.0));
      const auto end = static_cast<int64_t>(std::min<double>(centre + reach + 0.5, source_size));
      exact.clear();
      for (int64_t i = first; i < end; ++i)
        exact.push_back(filter(std::abs(i - centre + 0.5) * (1 / widening)));
      const double total = std::accumulate(exact.begin(), exact.end(), 0.0);
      for (const double weight : exact)
        weights_.push_back(
            static_cast<int32_t>(weight / total * (1 << kWeightBits) + std::copysign(0.5, weight / total)));
      close_run(first);
    }
  }

  std::vector<int64_t> firsts_, starts_{0};
  std::vector<int32_t> weights_;
};

// A rectangle of an image's pixels.
struct PixelWindow {
  const uint8_t* corner;
  int64_t stride, height, width, channels;

  static PixelWindow all_of(const Image& image) {
    return {image.row(0), image.row_bytes(), image.height, image.width, image.channels};
  }
  const uint8_t* row(int64_t y) const { return corner + y * stride; }
};

void filter_gray_row(const uint8_t* from, const Taps& taps, uint8_t* __restrict to) {
  for (int64_t x = 0; x < taps.outputs(); ++x) {
    const std::span<const int32_t> weights = taps.weights(x);
    to[x] =
        to_pixel(std::inner_product(weights.begin(), weights.end(), from + taps.offset(x), kRoundingBias));
  }
}

// Each lane of a vector is a row, so a weight serves all of them. It reads one byte past each row.
constexpr int64_t kRowsAtOnce = 8;

EW_PIXEL_LOOP void filter_colour_rows(const uint8_t* from, int64_t stride, const Taps& taps,
                                      uint8_t* __restrict to) {
  using Lanes = int32_t __attribute__((vector_size(4 * kRowsAtOnce), aligned(4)));
  struct Column {
    Lanes colours[3];
  };
  const int64_t extent = taps.extent(), outputs = taps.outputs();
  const auto columns = std::make_unique_for_overwrite<Column[]>(extent);
  for (int64_t x = 0; x < extent; ++x) {
    const auto at = [&](int64_t y) {
      int32_t packed = 0;
      std::memcpy(&packed, from + y * stride + 3 * x, sizeof packed);
      return packed;
    };
    const Lanes pixels{at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)};
    columns[x] = {{pixels & 255, pixels >> 8 & 255, pixels >> 16 & 255}};
  }
  for (int64_t x = 0; x < outputs; ++x) {
    Lanes sums[3] = {Lanes{} + kRoundingBias, Lanes{} + kRoundingBias, Lanes{} + kRoundingBias}, pixels{};
    const Column* column = &columns[taps.offset(x)];
    for (const int32_t weight : taps.weights(x)) {
      for (int c = 0; c < 3; ++c) sums[c] += column->colours[c] * weight;
      ++column;
    }
    for (int c = 0; c < 3; ++c) {
      const Lanes value = sums[c] >> kWeightBits, positive = value < 0 ? 0 : value;
      pixels |= (positive > 255 ? 255 : positive) << 8 * c;
    }
    for (int64_t y = 0; y < kRowsAtOnce; ++y) {
      const int32_t packed = pixels[y];
      uint8_t* const pixel = to + 3 * (y * outputs + x);
      x + 1 < outputs ? std::memcpy(pixel, &packed, 4) : std::memcpy(pixel, &packed, 3);
    }
  }
}

Image filter_rows(const PixelWindow& from, const Taps& taps) {
  Image result{from.height, taps.outputs(), from.channels};
  result.pixels.resize(round_up(result.height, kRowsAtOnce) * result.row_bytes());
  if (from.channels == 1) {
    for (int64_t y = 0; y < from.height; ++y) filter_gray_row(from.row(y), taps, result.row(y));
  } else {
    // The last rows are copied to where there is room to read past them.
    const int64_t last = (from.height - 1) / kRowsAtOnce * kRowsAtOnce, length = 3 * from.width;
    for (int64_t y = 0; y < last; y += kRowsAtOnce)
      filter_colour_rows(from.row(y), from.stride, taps, result.row(y));
    std::vector<uint8_t> padded(kRowsAtOnce * length + 1);
    for (int64_t y = last; y < from.height; ++y)
      std::copy_n(from.row(y), length, &padded[(y - last) * length]);
    filter_colour_rows(padded.data(), length, taps, result.row(last));
  }
  result.pixels.resize(result.height * result.row_bytes());
  return result;
}

EW_PIXEL_LOOP Image filter_columns(const PixelWindow& from, const Taps& taps) {
  const int64_t length = from.width * from.channels;
  Image result = Image::of_size(taps.outputs(), from.width, from.channels);
  std::vector<int32_t> sums(length);
  for (int64_t y = 0; y < taps.outputs(); ++y) {
    const uint8_t* row = from.row(taps.offset(y));
    const auto weights = taps.weights(y);
    if (weights.size() == 1) {  // the weight is 1
      std::copy_n(row, length, result.row(y));
      continue;
    }
    std::fill(sums.begin(), sums.end(), kRoundingBias);
    for (int64_t tap = 0; tap < std::ssize(weights); ++tap) {
      const int32_t weight = weights[tap];
      for (int64_t i = 0; i < length; ++i) sums[i] += row[tap * from.stride + i] * weight;
    }
    std::transform(sums.begin(), sums.end(), result.row(y), to_pixel);
  }
  return result;
}

// The two source pixels around an output's centre, and the second one's weight.
struct Neighbours {
  static constexpr int kBits = 11;
  int64_t before, after;
  int32_t weight;

  static std::vector<Neighbours> along(int64_t source_size, const ResizeAxis& axis) {
    std::vector<Neighbours> all;
    for (int64_t output = axis.first; output < axis.first + axis.count; ++output) {
      const double centre = std::max((output + 0.5) * source_size / axis.size - 0.5, 0.0);
      const auto before = static_cast<int64_t>(centre);
      all.push_back({before, std::min(before + 1, source_size - 1),
                     static_cast<int32_t>(std::lround((centre - before) * (1 << kBits)))});
    }
    return all;
  }
  static int32_t mix(int32_t a, int32_t b, int32_t weight) { return (a << kBits) + (b - a) * weight; }
};

// Bilinear interpolation without antialiasing, which rounds once, after both axes.
EW_PIXEL_LOOP Image interpolate(const Image& image, const ResizeAxis& rows, const ResizeAxis& columns) {
  const std::vector<Neighbours> across = Neighbours::along(image.width, columns);
  const int64_t channels = image.channels;
  Image result = Image::of_size(rows.count, columns.count, channels);
  std::vector<int32_t> line(image.row_bytes());
  uint8_t* to = result.pixels.data();
  for (const Neighbours& down : Neighbours::along(image.height, rows)) {
    const uint8_t *above = image.row(down.before), *below = image.row(down.after);
    for (int64_t i = 0; i < std::ssize(line); ++i) line[i] = Neighbours::mix(above[i], below[i], down.weight);
    for (const Neighbours& x : across) {
      for (int64_t c = 0; c < channels; ++c)
        *to++ = to_pixel(kRoundingBias + Neighbours::mix(line[x.before * channels + c],
                                                         line[x.after * channels + c], x.weight));
    }
  }
  return result;
}

// One pass over a 16-bit image, whose sums need 64 bits.
Image filter_16_bits(const Image& from, const Taps& taps, bool is_vertical) {
  Image result = Image::of_size(is_vertical ? taps.outputs() : from.height,
                                is_vertical ? from.width : taps.outputs(), from.channels, from.white);
  const int64_t lines = is_vertical ? 1 : from.height, length = is_vertical ? from.height : from.width,
                step = is_vertical ? from.width * from.channels : from.channels;
  for (int64_t line = 0, to = 0; line < lines; ++line) {
    for (int64_t output = 0; output < taps.outputs(); ++output) {
      const int64_t start = (line * length + taps.origin() + taps.offset(output)) * step;
      for (int64_t first = start; first < start + step; ++first) {
        int64_t sum = kRoundingBias, index = first;
        for (const int64_t weight : taps.weights(output))
          sum += weight * from.at(std::exchange(index, index + step));
        result.set(to++, std::clamp<int64_t>(sum >> kWeightBits, 0, from.white));
      }
    }
  }
  return result;
}

}  // namespace

Image resize(const Image& image, const ResizeAxis& rows, const ResizeAxis& columns,
             Interpolation interpolation) {
  if (image.is_16_bit()) {
    const Image narrowed = filter_16_bits(image, Taps(image.width, columns, interpolation), false);
    return filter_16_bits(narrowed, Taps(image.height, rows, interpolation), true);
  }
  if (interpolation == Interpolation::kOpenCv) return interpolate(image, rows, columns);
  const Taps down(image.height, rows, interpolation), across(image.width, columns, interpolation);
  const PixelWindow read{image.row(down.origin()) + across.origin() * image.channels, image.row_bytes(),
                         down.extent(), across.extent(), image.channels};
  if (columns.size == image.width) return filter_columns(read, down);

  const int64_t rows_lost = image.height - rows.size, columns_lost = image.width - columns.size;
  if (rows_lost > 0 && rows_lost > 2 * columns_lost) {
    return filter_rows(PixelWindow::all_of(filter_columns(read, down)), across);
  }
  return filter_columns(PixelWindow::all_of(filter_rows(read, across)), down);
}

}  // namespace edgewise
