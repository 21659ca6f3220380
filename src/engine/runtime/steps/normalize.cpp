// A group's sum and sum of squares are kept in double, which makes one pass over the data exact enough for
// both the mean and the variance.
#include <cmath>
#include <numeric>

#include "engine/runtime/routine.h"

namespace edgewise::runtime {
namespace {

using ops::Normalize;

// The normalised value is (x - mean) * factor.
struct Standardization {
  float mean, factor;

  static Standardization of_sums(const Normalize& op, double sum, double squares, int64_t count) {
    const double mean = sum / count;
    const double variance = std::max(squares / count - mean * mean, 0.0);
    return {static_cast<float>(mean), static_cast<float>(1 / std::sqrt(variance + op.epsilon))};
  }

  static Standardization of_run(const Normalize& op, const float* x, int64_t count) {
    double sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum, squares)
    for (int64_t i = 0; i < count; ++i) {
      sum += x[i];
      squares += static_cast<double>(x[i]) * x[i];
    }
    return of_sums(op, sum, squares, count);
  }
};

struct Normalizer {
  Normalize op;
  const kernels::Kernels* set;
  int64_t elements, channels;
  int64_t pixels;  // of one item, where there are groups

  void lines(const Call& call) const {
    const auto *gains = call.input<float>(Normalize::kGains), *bias = call.input<float>(Normalize::kBias);
    call.for_ranges(elements / channels, channels, [&](int64_t first, int64_t last) {
      set->normalize_lines({call.input<float>(0) + first * channels, call.output<float>() + first * channels,
                            last - first, channels, gains, bias, op.epsilon, op.centred, op.clamp});
    });
  }

  void planes(const Call& call) const {
    const int64_t members = channels / op.groups, length = members * pixels;
    call.for_ranges(elements / length, length, [&](int64_t first, int64_t last) {
      for (int64_t group = first; group < last; ++group) {
        const Standardization s = Standardization::of_run(op, call.input<float>(0) + group * length, length);
        for (int64_t plane = group * members; plane < (group + 1) * members; ++plane) {
          const float* x = call.input<float>(0) + plane * pixels;
          float* y = call.output<float>() + plane * pixels;
          const float gain = s.factor * call.input<float>(Normalize::kGains)[plane % channels];
          const float bias = call.input<float>(Normalize::kBias)[plane % channels];
#pragma omp simd
          for (int64_t i = 0; i < pixels; ++i) y[i] = op.clamp((x[i] - s.mean) * gain + bias);
        }
      }
    });
  }

  // Channels last: a task takes whole groups, and enough of them to use the cache lines that it reads.
  int64_t channels_at_once() const { return std::min(channels, round_up(32, channels / op.groups)); }
  int64_t scratch_bytes() const { return channels_at_once() * 2 * int64_t{sizeof(double) + sizeof(float)}; }

  void interleaved(const Call& call) const {
    const int64_t width = channels_at_once(), parts = divide_up(channels, width);
    call.for_each(elements / (pixels * channels) * parts, [&](int64_t task, std::byte* scratch) {
      const int64_t first = task % parts * width;
      some_channels(call, task / parts * pixels * channels + first, first, std::min(width, channels - first),
                    scratch);
    });
  }

  void some_channels(const Call& call, int64_t offset, int64_t first, int64_t count,
                     std::byte* scratch) const {
    double *sums = reinterpret_cast<double*>(scratch), *squares = sums + count;
    float *means = reinterpret_cast<float*>(squares + count), *gains = means + count;
    std::fill_n(sums, 2 * count, 0.0);
    const kernels::Columns columns{count, pixels, channels};
    set->add_column_moments(call.input<float>(0) + offset, columns, sums, squares);
    const int64_t members = channels / op.groups;
    for (int64_t group = 0; group < count; group += members) {
      const auto total = [&](const double* terms) {
        return std::accumulate(terms + group, terms + group + members, 0.0);
      };
      const Standardization s = Standardization::of_sums(op, total(sums), total(squares), members * pixels);
      for (int64_t c = group; c < group + members; ++c) {
        means[c] = s.mean;
        gains[c] = s.factor * call.input<float>(Normalize::kGains)[first + c];
      }
    }
    set->scale_columns({call.input<float>(0) + offset, call.output<float>() + offset, columns, means, gains,
                        call.input<float>(Normalize::kBias) + first, op.clamp});
  }
};

}  // namespace

Result<Routine> prepare(const Normalize& op, const StepContext& step) {
  EW_TRY(step.expect_float32());
  const TensorType& x = step.inputs[Normalize::kInput];
  const Normalizer n{op, &step.kernels, x.elements(), op.channels(x), x.extent(1, x.rank()) / op.channels(x)};
  if (op.groups == 0)
    return Routine{step.kernel_name("normalize_lines"), [n](const Call& call) { n.lines(call); }};
  if (op.layout == ops::Layout::kChannelsFirst)
    return Routine{"normalize_planes", [n](const Call& call) { n.planes(call); }};
  return Routine{step.kernel_name("normalize_channels"), [n](const Call& call) { n.interleaved(call); },
                 n.scratch_bytes()};
}

}  // namespace edgewise::runtime
