// A layer's output error is e H e^T, where e is a row's quantization error and H the second moments of the
// inputs. Clipping search, AWQ and GPTQ each reduce that error.
#include "compiler/quant/weights.h"

#include <algorithm>
#include <numeric>

#include "compiler/quant/ranges.h"
#include "compiler/quant/recipes.h"
#include "engine/ops/float8.h"

namespace edgewise {
namespace {

constexpr float kMaxPairSum = 128;

struct WeightParams {
  float scale = 1, zero_point = 0, lowest = 0, highest = 0;

  // Relative to the zero point. Adding the constant rounds to even, and unlike nearbyint() it vectorizes.
  float quantize(float weight) const {
    constexpr float kRounder = 0x1.8p23f;
    return std::min(std::max(weight / scale, lowest), highest) + kRounder - kRounder;
  }
};

// Quantizes the rows of one convolution group, which all read the same inputs.
class GroupQuantizer {
 public:
  GroupQuantizer(const WeightJob& job, int64_t group, std::span<const float> weights)
      : job_(job),
        format_(job.format),
        group_(group),
        rows_(job.layer.rows() / job.layer.geometry.groups),
        columns_(job.layer.columns()),
        block_(format_.block > 0 ? format_.block : columns_),
        blocks_(divide_up(columns_, block_)),
        taps_(job.layer.taps()),
        weights_(weights.subspan(group * rows_ * columns_, rows_ * columns_)) {}

  // `widest` is the whole tensor's range, for per-tensor quantization.
  void choose_params(std::optional<Range> widest) {
    params_.resize(rows_ * blocks_);
    for (int64_t row = 0; row < rows_; ++row) {
      for (int64_t block = 0; block < blocks_; ++block)
        params_[row * blocks_ + block] = params_for(row, widest ? *widest : range_of(row, block));
    }
  }

  // The range that one block of a row has to cover.
  Range range_of(int64_t row, int64_t block) const {
    Range range;
    const int64_t first = block * block_, end = std::min(first + block_, columns_);
    for (int64_t column = first; column < end; ++column) range.include({at(row, column), at(row, column)});
    for (int64_t column = first; format_.bounds_pair_sums && column < end; ++column) {
      const float pair = at(row, column) + at(row, partner_of(column));
      range.include({pair, pair});
    }
    return range;
  }

  // Shrinks each scale by the factor with the least error. GPTQ cancels correlated error, so with it only the
  // diagonal of H counts.
  void clip(std::span<const float> factors) {
    constexpr int kSteps = 11;
    const float min_ratio = format_.type == QuantType::kInt8 ? 0.65f : format_.block > 0 ? 0.5f : 0.3f;
    const std::vector<WeightParams> full = params_;
    std::vector<WeightParams> best = full;
    std::vector<float> lowest(full.size(), INFINITY);
    for (int step = 0; step < kSteps; ++step) {
      for (size_t i = 0; i < full.size(); ++i)
        params_[i].scale =
            std::max(full[i].scale * (1 - (1 - min_ratio) * step / (kSteps - 1)), min_scale(i / blocks_));
      const std::vector<float> errors =
          job_.scheme.uses_gptq ? diagonal_errors(factors) : block_errors(factors, rows_);
      for (size_t i = 0; i < full.size(); ++i) {
        if (errors[i] < lowest[i]) std::tie(best[i], lowest[i]) = std::pair(params_[i], errors[i]);
      }
    }
    params_ = best;
  }

  // The output error of round-to-nearest, for each block of the first `rows`.
  std::vector<float> block_errors(std::span<const float> factors, int64_t rows) const {
    std::vector<float> sums(rows * blocks_);
    for (int64_t block = 0; block < blocks_; ++block) {
      const int64_t first = block * block_, length = std::min(block_, columns_ - first);
      Matrix errors{length, rows};
      for (int64_t row = 0; row < rows; ++row) {
        const WeightParams& params = params_[row * blocks_ + block];
        for (int64_t i = 0; i < length; ++i)
          errors[i][row] = at(row, first + i) - params.quantize(at(row, first + i)) * params.scale;
      }
      std::vector<int64_t> columns(length);
      std::iota(columns.begin(), columns.end(), first);
      const Matrix spread = transposed_product(moments_among(columns, factors).view(), errors.view());
      for (int64_t i = 0; i < length; ++i) {
        for (int64_t row = 0; row < rows; ++row)
          sums[row * blocks_ + block] += errors[i][row] * spread[i][row];
      }
    }
    return sums;
  }

  // Quantized values are relative to the zero point.
  void round_to_nearest(std::span<float> quantized) const {
    for (int64_t row = 0; row < rows_; ++row) {
      for (int64_t column = 0; column < columns_; ++column)
        quantize_at(row, column, at(row, column), quantized);
    }
  }

  void gptq(std::span<const float> factors, std::span<float> quantized) const {
    const int64_t length = Moments::segment_length(columns_);
    for (int64_t first = 0; first < columns_; first += length)
      gptq_segment(first, std::min(length, columns_ - first), factors, quantized);
  }

  const WeightParams& params_at(int64_t row, int64_t column) const {
    return params_[row * blocks_ + column / block_];
  }

 private:
  float at(int64_t row, int64_t column) const { return weights_[row * columns_ + column]; }

  // The same tap of the adjacent channel. With an odd channel count any two may pair, so each bounds itself.
  int64_t partner_of(int64_t column) const {
    return columns_ / taps_ % 2 != 0 ? column : column / taps_ % 2 == 0 ? column + taps_ : column - taps_;
  }

  float min_scale(int64_t row) const {
    const float floor = format_.block > 0 ? 1e-5f : kSmallestScale;
    if (job_.min_scales.empty()) return floor;
    return std::max(floor, job_.min_scales[group_ * rows_ + row]);
  }

  WeightParams params_for(int64_t row, const Range& range) const {
    if (format_.is_asymmetric) {
      const float scale = std::max((range.high - range.low) / 15, min_scale(row)),
                  zero_point = std::min(std::nearbyint(-range.low / scale), 15.0f);
      return {scale, zero_point, -zero_point, 15 - zero_point};
    }
    const float top = format_.type == QuantType::kInt4 ? 7 : 127;
    return {std::max(range.magnitude() / top, min_scale(row)), format_.is_unsigned ? 128.0f : 0.0f,
            format_.type == QuantType::kInt4 ? -8 : -top, top};
  }

  // Quantizes one weight and returns its dequantized value. Weights that are not yet quantized hold 0.
  float quantize_at(int64_t row, int64_t column, float wanted, std::span<float> quantized) const {
    const WeightParams& params = params_at(row, column);
    float q = params.quantize(wanted);
    if (format_.bounds_pair_sums) {
      const int64_t partner = partner_of(column);
      const float other = quantized[row * columns_ + partner],
                  limit = partner == column ? kMaxPairSum / 2 : kMaxPairSum;
      q = std::clamp(q, -limit - other, limit - other);
    }
    return (quantized[row * columns_ + column] = q) * params.scale;
  }

  float input_factor(std::span<const float> factors, int64_t column) const {
    return factors.empty() ? 1 : factors[(group_ * columns_ + column) / taps_];
  }

  // Bias correction removes the mean error, so with it H is the covariance.
  float moment_of(int64_t a, int64_t b) const {
    const Moments& moments = job_.stats->moments;
    const Matrix& segment = moments.segments[group_ * divide_up(columns_, segment_) + a / segment_];
    const float* means = &moments.means[group_ * columns_];
    return segment[std::max(a, b) % segment_][std::min(a, b) % segment_] -
           (job_.scheme.corrects_bias ? means[a] * means[b] : 0);
  }

  // The columns must lie in one segment.
  Matrix moments_among(const std::vector<int64_t>& columns, std::span<const float> factors) const {
    Matrix among{std::ssize(columns), std::ssize(columns)};
    std::vector<float> by_column(columns.size());
    std::ranges::transform(columns, by_column.begin(),
                           [&](int64_t column) { return input_factor(factors, column); });
    for (int64_t a = 0; a < among.rows; ++a) {
      for (int64_t b = 0; b <= a; ++b)
        among[a][b] = among[b][a] = moment_of(columns[a], columns[b]) * by_column[a] * by_column[b];
    }
    return among;
  }

  float power_of(int64_t column, std::span<const float> factors) const {
    return std::max(moment_of(column, column), 0.0f) * input_factor(factors, column) *
           input_factor(factors, column);
  }

  // Has a floor, so that a column that calibration barely excited still counts a little.
  std::vector<float> diagonal_errors(std::span<const float> factors) const {
    std::vector<float> powers(columns_), sums(params_.size()), quantized(columns_), squares(columns_);
    std::vector<int32_t> partners(columns_);
    for (int64_t column = 0; column < columns_; ++column)
      std::tie(powers[column], partners[column]) = std::pair(power_of(column, factors), partner_of(column));
    const float floor = 0.05f * std::accumulate(powers.begin(), powers.end(), 0.0f) / columns_;
    for (int64_t i = 0; i < std::ssize(params_); ++i) {
      const WeightParams params = params_[i];
      const int64_t first = i % blocks_ * block_, end = std::min(first + block_, columns_);
      const float* weights = &weights_[i / blocks_ * columns_];
      for (int64_t c = first; c < end; ++c) quantized[c] = params.quantize(weights[c]);
      for (int64_t c = first; c < end; ++c) squares[c] = std::abs(weights[c] - quantized[c] * params.scale);
      for (int64_t c = first; format_.bounds_pair_sums && c < end; ++c)
        squares[c] += std::max(std::abs(quantized[c] + quantized[partners[c]]) - kMaxPairSum, 0.0f) *
                      params.scale * 0.7f;
      for (int64_t c = first; c < end; ++c) squares[c] *= squares[c] * (powers[c] + floor);
      sums[i] = std::reduce(&squares[first], &squares[first] + (end - first));
    }
    return sums;
  }

  // GPTQ in activation order, in the LDLQ form that needs no inverse. With H = L L^T, columns are quantized
  // from last to first, and column k is first shifted by the sum over j > k of e[j] L[j][k] / L[k][k].
  void gptq_segment(int64_t first, int64_t length, std::span<const float> factors,
                    std::span<float> quantized) const {
    constexpr int64_t kAtOnce = 32;
    std::vector<int64_t> order(length);
    std::iota(order.begin(), order.end(), first);
    std::ranges::stable_sort(order, {}, [&](int64_t column) { return power_of(column, factors); });
    const Matrix cholesky = cholesky_of(moments_among(order, factors));
    Matrix errors{length, rows_};
    for (int64_t end = length; end > 0; end -= kAtOnce) {
      const int64_t start = std::max<int64_t>(end - kAtOnce, 0);
      Matrix moves = end == length
                         ? Matrix{end - start, rows_}
                         : transposed_product(cholesky.view().part(end, start, length - end, end - start),
                                              errors.view().part(end, 0, length - end, rows_));
      for (int64_t k = end - 1; k >= start; --k) {
        for (int64_t row = 0; row < rows_; ++row)
          errors[k][row] = at(row, order[k]) -
                           quantize_at(row, order[k],
                                       at(row, order[k]) + moves[k - start][row] / cholesky[k][k], quantized);
        for (int64_t later = start; later < k; ++later) {
          const float share = cholesky[k][later];
          for (int64_t row = 0; row < rows_; ++row) moves[later - start][row] += share * errors[k][row];
        }
      }
    }
  }

  // The Cholesky factor of H, damped more for fewer patches. The identity, if H cannot be factored.
  Matrix cholesky_of(Matrix moments) const {
    double trace = 0;
    for (int64_t i = 0; i < moments.rows; ++i) trace += std::abs(moments[i][i]);
    const float shrinkage = 0.25f * moments.rows / job_.stats->moments.patches,
                damping = 0.01f * static_cast<float>(trace / moments.rows);
    for (int64_t i = 0; i < moments.rows; ++i) moments[i][i] += std::abs(moments[i][i]) * shrinkage + damping;
    if (std::isnormal(damping) && factor_cholesky(moments)) return moments;
    Matrix identity{moments.rows, moments.rows};
    for (int64_t i = 0; i < moments.rows; ++i) identity[i][i] = 1;
    return identity;
  }

  const WeightJob& job_;
  const WeightFormat& format_;
  int64_t group_, rows_, columns_, block_, blocks_, taps_, segment_ = Moments::segment_length(columns_);
  std::span<const float> weights_;
  std::vector<WeightParams> params_;
};

// AWQ: scales up the weights that meet large activations and scales down those inputs, by the exponent that
// gives the least error.
std::vector<float> awq_input_factors(const WeightJob& job) {
  constexpr int kSteps = 10;
  constexpr int64_t kMaxRowsTried = 128;
  const Layer& layer = job.layer;
  const Tensor wide = layer.weights.converted(DType::kFloat32);
  const std::span<const float> weights = wide.values<float>();
  const int64_t columns = layer.columns(), taps = layer.taps();
  std::vector<float> typical(layer.channels()), factors(layer.channels()), best;
  for (int64_t row = 0; row < layer.rows(); ++row) {
    for (int64_t first = 0, channel = layer.first_channel(row); first < columns; first += job.format.block) {
      const std::span<const float> block =
          weights.subspan(row * columns + first, std::min(job.format.block, columns - first));
      const float largest = std::max(
          std::abs(std::ranges::max(block, {}, [](float w) { return std::abs(w); })), kSmallestScale);
      for (int64_t i = 0; i < std::ssize(block); ++i)
        typical[channel + (first + i) / taps] += std::abs(block[i]) / largest / layer.rows();
    }
  }
  // A floor, since a channel that was nearly zero in calibration need not be so later.
  const float floor = 0.01f * std::ranges::max(job.stats->mean_magnitudes);
  double min_error = INFINITY;
  for (int step = -1; step <= kSteps; ++step) {
    const float power = static_cast<float>(step) / kSteps;
    for (size_t c = 0; c < factors.size(); ++c)
      factors[c] = step < 0 ? 1
                            : 1 / std::clamp(std::pow(std::max(job.stats->mean_magnitudes[c], floor), power) /
                                                 std::pow(typical[c] + 1e-8f, 1 - power),
                                             1e-4f, 1e4f);
    const float middle = std::sqrt(std::ranges::min(factors) * std::ranges::max(factors));
    for (float& factor : factors) factor /= middle;
    const Tensor scaled = layer.scaled_weights({}, factors);
    double error = 0;
    for (int64_t group = 0; group < layer.geometry.groups; ++group) {
      GroupQuantizer quantizer(job, group, scaled.values<float>());
      quantizer.choose_params(std::nullopt);
      const std::vector<float> errors =
          quantizer.block_errors(factors, std::min(layer.rows() / layer.geometry.groups, kMaxRowsTried));
      error = std::accumulate(errors.begin(), errors.end(), error);
    }
    if (error < min_error)
      std::tie(best, min_error) = std::pair(step < 0 ? std::vector<float>() : factors, error);
  }
  return best;
}

// Bias correction. `error` maps a weight's index to its error. Only the moments' means allow for padding.
Tensor corrected_bias(const WeightJob& job, std::span<const float> factors,
                      const std::function<float(int64_t)>& error) {
  const Layer& layer = job.layer;
  if (!job.scheme.corrects_bias) return layer.bias;
  const int64_t columns = layer.columns(), taps = layer.taps();
  std::vector<float> means(layer.channels() * taps), bias = layer.bias.to_vector<float>();
  for (int64_t i = 0; i < std::ssize(means); ++i)
    means[i] = (job.scheme.needs_moments() ? job.stats->moments.means[i] : job.stats->means[i / taps]) *
               (factors.empty() ? 1 : factors[i / taps]);
  for (int64_t row = 0; row < layer.rows(); ++row) {
    const float* own = &means[layer.group_of(row) * columns];
    for (int64_t column = 0; column < columns; ++column)
      bias[row] += error(row * columns + column) * own[column];
  }
  return Tensor::list(bias);
}

QuantizedWeights quantize_to_float8(const WeightJob& job) {
  const std::vector<float> weights = job.layer.weights.to_vector<float>();
  const int64_t count = job.format.per_tensor ? 1 : job.layer.rows(), length = std::ssize(weights) / count;
  std::vector<uint8_t> bits;
  std::vector<float> scales;
  for (auto first = weights.begin(); first != weights.end(); first += length) {
    const auto [low, high] = std::minmax_element(first, first + length);
    const float scale =
        scales.emplace_back(std::max(std::max(-*low, *high) / ops::Float8::kLargest, kSmallestScale));
    std::transform(first, first + length, std::back_inserter(bits),
                   [&](float weight) { return ops::Float8::from(weight / scale); });
  }
  const Tensor bias = corrected_bias(
      job, {}, [&](int64_t i) { return weights[i] - ops::Float8::value_of(bits[i]) * scales[i / length]; });
  return {Tensor::of(job.layer.weights.shape(), bits), Tensor::of({count, 1}, scales),
          Tensor({DType::kUint8, {count, 1}}), bias};
}

}  // namespace

QuantizedWeights quantize_along(const Tensor& weights, std::optional<int64_t> axis,
                                bool prefers_fp16_scales) {
  Shape shape(weights.shape().size(), 1);
  if (axis) shape[*axis] = weights.shape()[*axis];
  const std::span<const float> reals = weights.values<float>();
  const size_t count = product(shape),
               run = axis ? weights.type().extent(*axis + 1, weights.type().rank()) : reals.size();
  std::vector<float> scales(count, kSmallestScale);
  for (size_t first = 0; first < reals.size(); first += run) {
    float& scale = scales[first / run % count];
    for (const float weight : reals.subspan(first, run)) scale = std::max(scale, std::abs(weight) / 127);
  }
  // Rounding up keeps every weight in range. A row far smaller than float16's normal numbers loses little.
  const float widest = std::ranges::max(scales);
  const bool is_fp16 = prefers_fp16_scales && widest > 0x1p-12f && widest < Half::kLargest / 2;
  for (float& scale : scales) scale = is_fp16 ? static_cast<float>(Half(scale * 1.001f + 0x1p-24f)) : scale;
  std::vector<int8_t> values(reals.size());
  for (size_t first = 0; first < reals.size(); first += run) {
    const WeightParams params{scales[first / run % count], 0, -127, 127};
    for (size_t i = first; i < first + run; ++i) values[i] = static_cast<int8_t>(params.quantize(reals[i]));
  }
  return {Tensor::of(weights.shape(), values),
          Tensor::of(shape, scales).converted(is_fp16 ? DType::kFloat16 : DType::kFloat32),
          Tensor({DType::kInt8, shape})};
}

QuantizedWeights quantize_weights(const WeightJob& job) {
  if (job.format.type == QuantType::kFloat8) return quantize_to_float8(job);
  const Layer& layer = job.layer;
  const std::vector<float> awq_factors = job.scheme.uses_awq ? awq_input_factors(job) : std::vector<float>();
  const std::span<const float> factors = awq_factors.empty() ? job.input_factors : awq_factors;
  const Tensor scaled = layer.scaled_weights({}, awq_factors);
  const std::span<const float> weights = scaled.values<float>();
  const int64_t groups = layer.geometry.groups, rows = layer.rows() / groups, columns = layer.columns();
  const int64_t block = job.format.block > 0 ? job.format.block : columns;

  std::optional<Range> widest;
  for (int64_t row = 0; job.format.per_tensor && row < layer.rows(); ++row)
    (widest ? *widest : widest.emplace())
        .include(GroupQuantizer(job, row / rows, weights).range_of(row % rows, 0));
  std::vector<float> quantized(weights.size()), errors(weights.size()), scales, zero_points;
  for (int64_t group = 0; group < groups; ++group) {
    GroupQuantizer quantizer(job, group, weights);
    quantizer.choose_params(widest);
    if (job.scheme.clips && !widest) quantizer.clip(factors);
    const std::span<float> own = std::span(quantized).subspan(group * rows * columns, rows * columns);
    job.scheme.uses_gptq ? quantizer.gptq(factors, own) : quantizer.round_to_nearest(own);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        const WeightParams& params = quantizer.params_at(row, column);
        const int64_t place = (group * rows + row) * columns + column;
        errors[place] = weights[place] - quantized[place] * params.scale;
        quantized[place] += params.zero_point;
        if (column % block != 0 || (widest && place > 0)) continue;
        scales.push_back(params.scale);
        zero_points.push_back(params.zero_point);
      }
    }
  }
  const DType dtype = job.format.is_asymmetric || job.format.is_unsigned ? DType::kUint8 : DType::kInt8;
  const Shape shape = {widest ? 1 : layer.rows(), divide_up(columns, block)};
  return {Tensor::of(layer.weights.shape(), quantized).converted(dtype), Tensor::of(shape, scales),
          Tensor::of(shape, zero_points).converted(dtype),
          corrected_bias(job, factors, [&](int64_t i) { return errors[i]; }), awq_factors};
}

}  // namespace edgewise
