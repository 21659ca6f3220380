// A layer's output error is e H e^T, where e is a row's rounding errors and H the moments of its inputs. Each
// method here lowers that in its own way.
#include "compiler/quant/weights.h"

#include <algorithm>
#include <numeric>

#include "compiler/quant/ranges.h"
#include "compiler/quant/recipes.h"
#include "engine/ops/float8.h"

namespace edgewise {
namespace {

constexpr float kLargestPair = 128;

struct WeightGrid {
  float scale = 1, zero_point = 0, lowest = 0, highest = 0;

  // From the zero point. Adding this constant rounds to even, and unlike nearbyint() it can be vectorised.
  float level_of(float weight) const {
    constexpr float kRounder = 0x1.8p23f;
    return std::min(std::max(weight / scale, lowest), highest) + kRounder - kRounder;
  }
};

// The rows of one group, which all meet the same inputs.
class GroupRounder {
 public:
  GroupRounder(const WeightJob& job, int64_t group, std::span<const float> weights)
      : job_(job),
        format_(job.format),
        group_(group),
        rows_(job.layer.rows() / job.layer.geometry.groups),
        columns_(job.layer.columns()),
        block_(format_.block > 0 ? format_.block : columns_),
        blocks_(divide_up(columns_, block_)),
        taps_(job.layer.taps()),
        weights_(weights.subspan(group * rows_ * columns_, rows_ * columns_)) {}

  // `widest` is that of the whole tensor, where it has one scale.
  void choose_grids(std::optional<Range> widest) {
    grids_.resize(rows_ * blocks_);
    for (int64_t row = 0; row < rows_; ++row) {
      for (int64_t block = 0; block < blocks_; ++block)
        grids_[row * blocks_ + block] = grid_for(row, widest ? *widest : range_of(row, block));
    }
  }

  // What the grid of a row's block has to cover.
  Range range_of(int64_t row, int64_t block) const {
    Range range;
    const int64_t first = block * block_, end = std::min(first + block_, columns_);
    for (int64_t column = first; column < end; ++column) range.include({at(row, column), at(row, column)});
    for (int64_t column = first; format_.has_small_pairs && column < end; ++column) {
      const float pair = at(row, column) + at(row, partner_of(column));
      range.include({pair, pair});
    }
    return range;
  }

  // Shrinks each grid by the factor that leaves the least error. Compensation undoes the correlations, so
  // only the diagonal of H then counts.
  void clip(std::span<const float> gains) {
    constexpr int kSteps = 11;
    const float least = format_.numbers == Numbers::kInt8 ? 0.65f : format_.block > 0 ? 0.5f : 0.3f;
    const std::vector<WeightGrid> full = grids_;
    std::vector<WeightGrid> best = full;
    std::vector<float> lowest(full.size(), INFINITY);
    for (int step = 0; step < kSteps; ++step) {
      for (size_t i = 0; i < full.size(); ++i)
        grids_[i].scale =
            std::max(full[i].scale * (1 - (1 - least) * step / (kSteps - 1)), least_scale(i / blocks_));
      const std::vector<float> errors =
          job_.scheme.compensates ? diagonal_errors(gains) : block_errors(gains, rows_);
      for (size_t i = 0; i < full.size(); ++i) {
        if (errors[i] < lowest[i]) std::tie(best[i], lowest[i]) = std::pair(grids_[i], errors[i]);
      }
    }
    grids_ = best;
  }

  // For each block of the first `rows`, the error that rounding to nearest gives its share of the output.
  std::vector<float> block_errors(std::span<const float> gains, int64_t rows) const {
    std::vector<float> sums(rows * blocks_);
    for (int64_t block = 0; block < blocks_; ++block) {
      const int64_t first = block * block_, length = std::min(block_, columns_ - first);
      Matrix errors{length, rows};
      for (int64_t row = 0; row < rows; ++row) {
        const WeightGrid& grid = grids_[row * blocks_ + block];
        for (int64_t i = 0; i < length; ++i)
          errors[i][row] = at(row, first + i) - grid.level_of(at(row, first + i)) * grid.scale;
      }
      std::vector<int64_t> columns(length);
      std::iota(columns.begin(), columns.end(), first);
      const Matrix spread = transposed_product(moments_among(columns, gains).view(), errors.view());
      for (int64_t i = 0; i < length; ++i) {
        for (int64_t row = 0; row < rows; ++row)
          sums[row * blocks_ + block] += errors[i][row] * spread[i][row];
      }
    }
    return sums;
  }

  // Levels are counted from the zero point.
  void round_to_nearest(std::span<float> levels) const {
    for (int64_t row = 0; row < rows_; ++row) {
      for (int64_t column = 0; column < columns_; ++column) settle(row, column, at(row, column), levels);
    }
  }

  void compensate(std::span<const float> gains, std::span<float> levels) const {
    const int64_t length = Moments::segment_length(columns_);
    for (int64_t first = 0; first < columns_; first += length)
      compensate_segment(first, std::min(length, columns_ - first), gains, levels);
  }

  const WeightGrid& grid_at(int64_t row, int64_t column) const {
    return grids_[row * blocks_ + column / block_];
  }

 private:
  float at(int64_t row, int64_t column) const { return weights_[row * columns_ + column]; }

  // The same tap of the neighbouring channel. With an odd number of channels any two may meet, so each is its
  // own.
  int64_t partner_of(int64_t column) const {
    return columns_ / taps_ % 2 != 0 ? column : column / taps_ % 2 == 0 ? column + taps_ : column - taps_;
  }

  float least_scale(int64_t row) const {
    const float floor = format_.block > 0 ? 1e-5f : kSmallestScale;
    if (job_.least_scales.empty()) return floor;
    return std::max(floor, job_.least_scales[group_ * rows_ + row]);
  }

  WeightGrid grid_for(int64_t row, const Range& range) const {
    if (format_.has_offsets) {
      const float scale = std::max((range.high - range.low) / 15, least_scale(row)),
                  zero_point = std::min(std::nearbyint(-range.low / scale), 15.0f);
      return {scale, zero_point, -zero_point, 15 - zero_point};
    }
    const float top = format_.numbers == Numbers::kInt4 ? 7 : 127;
    return {std::max(range.magnitude() / top, least_scale(row)), format_.is_unsigned ? 128.0f : 0.0f,
            format_.numbers == Numbers::kInt4 ? -8 : -top, top};
  }

  // Rounds a weight, and returns what it has become. Levels that are not settled yet are 0.
  float settle(int64_t row, int64_t column, float wanted, std::span<float> levels) const {
    const WeightGrid& grid = grid_at(row, column);
    float level = grid.level_of(wanted);
    if (format_.has_small_pairs) {
      const int64_t partner = partner_of(column);
      const float other = levels[row * columns_ + partner],
                  most = partner == column ? kLargestPair / 2 : kLargestPair;
      level = std::clamp(level, -most - other, most - other);
    }
    return (levels[row * columns_ + column] = level) * grid.scale;
  }

  float gain_of(std::span<const float> gains, int64_t column) const {
    return gains.empty() ? 1 : gains[(group_ * columns_ + column) / taps_];
  }

  // A bias that is corrected takes up the mean of the error, which leaves its variance.
  float moment_of(int64_t a, int64_t b) const {
    const Moments& moments = job_.seen->moments;
    const Matrix& segment = moments.segments[group_ * divide_up(columns_, segment_) + a / segment_];
    const float* means = &moments.means[group_ * columns_];
    return segment[std::max(a, b) % segment_][std::min(a, b) % segment_] -
           (job_.scheme.corrects_bias ? means[a] * means[b] : 0);
  }

  // The columns are of one segment.
  Matrix moments_among(const std::vector<int64_t>& columns, std::span<const float> gains) const {
    Matrix among{std::ssize(columns), std::ssize(columns)};
    std::vector<float> factors(columns.size());
    std::ranges::transform(columns, factors.begin(), [&](int64_t column) { return gain_of(gains, column); });
    for (int64_t a = 0; a < among.rows; ++a) {
      for (int64_t b = 0; b <= a; ++b)
        among[a][b] = among[b][a] = moment_of(columns[a], columns[b]) * factors[a] * factors[b];
    }
    return among;
  }

  float power_of(int64_t column, std::span<const float> gains) const {
    return std::max(moment_of(column, column), 0.0f) * gain_of(gains, column) * gain_of(gains, column);
  }

  // A column that calibration hardly stirred still counts for a little.
  std::vector<float> diagonal_errors(std::span<const float> gains) const {
    std::vector<float> powers(columns_), sums(grids_.size()), levels(columns_), squares(columns_);
    std::vector<int32_t> partners(columns_);
    for (int64_t column = 0; column < columns_; ++column)
      std::tie(powers[column], partners[column]) = std::pair(power_of(column, gains), partner_of(column));
    const float floor = 0.05f * std::accumulate(powers.begin(), powers.end(), 0.0f) / columns_;
    for (int64_t i = 0; i < std::ssize(grids_); ++i) {
      const WeightGrid grid = grids_[i];
      const int64_t first = i % blocks_ * block_, end = std::min(first + block_, columns_);
      const float* weights = &weights_[i / blocks_ * columns_];
      for (int64_t c = first; c < end; ++c) levels[c] = grid.level_of(weights[c]);
      for (int64_t c = first; c < end; ++c) squares[c] = std::abs(weights[c] - levels[c] * grid.scale);
      for (int64_t c = first; format_.has_small_pairs && c < end; ++c)
        squares[c] +=
            std::max(std::abs(levels[c] + levels[partners[c]]) - kLargestPair, 0.0f) * grid.scale * 0.7f;
      for (int64_t c = first; c < end; ++c) squares[c] *= squares[c] * (powers[c] + floor);
      sums[i] = std::reduce(&squares[first], &squares[first] + (end - first));
    }
    return sums;
  }

  // GPTQ, in the form that needs no inverse. With H = L L^T, columns are rounded from the last to the first,
  // and column k is first moved by the sum over j > k of e[j] L[j][k] / L[k][k]. The strongest inputs go
  // first.
  void compensate_segment(int64_t first, int64_t length, std::span<const float> gains,
                          std::span<float> levels) const {
    constexpr int64_t kAtOnce = 32;
    std::vector<int64_t> order(length);
    std::iota(order.begin(), order.end(), first);
    std::ranges::stable_sort(order, {}, [&](int64_t column) { return power_of(column, gains); });
    const Matrix factor = factor_of(moments_among(order, gains));
    Matrix errors{length, rows_};
    for (int64_t end = length; end > 0; end -= kAtOnce) {
      const int64_t start = std::max<int64_t>(end - kAtOnce, 0);
      Matrix moves = end == length
                         ? Matrix{end - start, rows_}
                         : transposed_product(factor.view().part(end, start, length - end, end - start),
                                              errors.view().part(end, 0, length - end, rows_));
      for (int64_t k = end - 1; k >= start; --k) {
        for (int64_t row = 0; row < rows_; ++row)
          errors[k][row] =
              at(row, order[k]) -
              settle(row, order[k], at(row, order[k]) + moves[k - start][row] / factor[k][k], levels);
        for (int64_t later = start; later < k; ++later) {
          const float share = factor[k][later];
          for (int64_t row = 0; row < rows_; ++row) moves[later - start][row] += share * errors[k][row];
        }
      }
    }
  }

  // The fewer the patches behind H, the less its correlations are trusted. At worst, none are.
  Matrix factor_of(Matrix moments) const {
    double trace = 0;
    for (int64_t i = 0; i < moments.rows; ++i) trace += std::abs(moments[i][i]);
    const float doubt = 0.25f * moments.rows / job_.seen->moments.patches,
                damping = 0.01f * static_cast<float>(trace / moments.rows);
    for (int64_t i = 0; i < moments.rows; ++i) moments[i][i] += std::abs(moments[i][i]) * doubt + damping;
    if (std::isnormal(damping) && factor_cholesky(moments)) return moments;
    Matrix identity{moments.rows, moments.rows};
    for (int64_t i = 0; i < moments.rows; ++i) identity[i][i] = 1;
    return identity;
  }

  const WeightJob& job_;
  const WeightFormat& format_;
  int64_t group_, rows_, columns_, block_, blocks_, taps_, segment_ = Moments::segment_length(columns_);
  std::span<const float> weights_;
  std::vector<WeightGrid> grids_;
};

// AWQ. Weights that meet large inputs are enlarged, and their inputs shrunk, by the power that gives the
// least error.
std::vector<float> awq_input_gains(const WeightJob& job) {
  constexpr int kSteps = 10;
  constexpr int64_t kMostRowsTried = 128;
  const Layer& layer = job.layer;
  const Tensor wide = layer.weights.converted(DType::kFloat32);
  const std::span<const float> weights = wide.values<float>();
  const int64_t columns = layer.columns(), taps = layer.taps();
  std::vector<float> typical(layer.channels()), gains(layer.channels()), best;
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
  // A channel that was nearly silent in calibration need not be so later.
  const float quiet = 0.01f * std::ranges::max(job.seen->mean_magnitudes);
  double least = INFINITY;
  for (int step = -1; step <= kSteps; ++step) {
    const float power = static_cast<float>(step) / kSteps;
    for (size_t c = 0; c < gains.size(); ++c)
      gains[c] = step < 0 ? 1
                          : 1 / std::clamp(std::pow(std::max(job.seen->mean_magnitudes[c], quiet), power) /
                                               std::pow(typical[c] + 1e-8f, 1 - power),
                                           1e-4f, 1e4f);
    const float middle = std::sqrt(std::ranges::min(gains) * std::ranges::max(gains));
    for (float& gain : gains) gain /= middle;
    const Tensor scaled = layer.scaled_weights({}, gains);
    double error = 0;
    for (int64_t group = 0; group < layer.geometry.groups; ++group) {
      GroupRounder rounder(job, group, scaled.values<float>());
      rounder.choose_grids(std::nullopt);
      const std::vector<float> errors =
          rounder.block_errors(gains, std::min(layer.rows() / layer.geometry.groups, kMostRowsTried));
      error = std::accumulate(errors.begin(), errors.end(), error);
    }
    if (error < least) std::tie(best, least) = std::pair(step < 0 ? std::vector<float>() : gains, error);
  }
  return best;
}

// `error` gives that of the weight at a place. Only the moments' means allow for padding.
Tensor corrected_bias(const WeightJob& job, std::span<const float> gains,
                      const std::function<float(int64_t)>& error) {
  const Layer& layer = job.layer;
  if (!job.scheme.corrects_bias) return layer.bias;
  const int64_t columns = layer.columns(), taps = layer.taps();
  std::vector<float> means(layer.channels() * taps), bias = layer.bias.to_vector<float>();
  for (int64_t i = 0; i < std::ssize(means); ++i)
    means[i] = (job.scheme.needs_moments() ? job.seen->moments.means[i] : job.seen->means[i / taps]) *
               (gains.empty() ? 1 : gains[i / taps]);
  for (int64_t row = 0; row < layer.rows(); ++row) {
    const float* own = &means[layer.group_of(row) * columns];
    for (int64_t column = 0; column < columns; ++column)
      bias[row] += error(row * columns + column) * own[column];
  }
  return Tensor::list(bias);
}

RoundedWeights round_to_float8(const WeightJob& job) {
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

RoundedWeights round_weights(const WeightJob& job) {
  if (job.format.numbers == Numbers::kFloat8) return round_to_float8(job);
  const Layer& layer = job.layer;
  const std::vector<float> own_gains = job.scheme.scales_inputs ? awq_input_gains(job) : std::vector<float>();
  const std::span<const float> gains = own_gains.empty() ? job.input_gains : own_gains;
  const Tensor scaled = layer.scaled_weights({}, own_gains);
  const std::span<const float> weights = scaled.values<float>();
  const int64_t groups = layer.geometry.groups, rows = layer.rows() / groups, columns = layer.columns();
  const int64_t block = job.format.block > 0 ? job.format.block : columns;

  std::optional<Range> widest;
  for (int64_t row = 0; job.format.per_tensor && row < layer.rows(); ++row)
    (widest ? *widest : widest.emplace())
        .include(GroupRounder(job, row / rows, weights).range_of(row % rows, 0));
  std::vector<float> levels(weights.size()), errors(weights.size()), scales, zero_points;
  for (int64_t group = 0; group < groups; ++group) {
    GroupRounder rounder(job, group, weights);
    rounder.choose_grids(widest);
    if (job.scheme.clips && !widest) rounder.clip(gains);
    const std::span<float> own = std::span(levels).subspan(group * rows * columns, rows * columns);
    job.scheme.compensates ? rounder.compensate(gains, own) : rounder.round_to_nearest(own);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        const WeightGrid& grid = rounder.grid_at(row, column);
        const int64_t place = (group * rows + row) * columns + column;
        errors[place] = weights[place] - levels[place] * grid.scale;
        levels[place] += grid.zero_point;
        if (column % block != 0 || (widest && place > 0)) continue;
        scales.push_back(grid.scale);
        zero_points.push_back(grid.zero_point);
      }
    }
  }
  const DType dtype = job.format.has_offsets || job.format.is_unsigned ? DType::kUint8 : DType::kInt8;
  const Shape shape = {widest ? 1 : layer.rows(), divide_up(columns, block)};
  return {Tensor::of(layer.weights.shape(), levels).converted(dtype), Tensor::of(shape, scales),
          Tensor::of(shape, zero_points).converted(dtype),
          corrected_bias(job, gains, [&](int64_t i) { return errors[i]; }), own_gains};
}

}  // namespace edgewise
