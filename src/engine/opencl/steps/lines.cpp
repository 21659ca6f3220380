// Steps that sum along lines: reductions, pooling, softmax and normalisation.
#include <algorithm>
#include <cmath>

#include "engine/opencl/steps/convolution.h"

namespace edgewise::opencl {
namespace {

Launch shared_lines(std::string_view kernel, int64_t width, int64_t lanes, int64_t lines) {
  Launch launch(kernel, width, {lanes, lines});
  if (lanes > 1) launch.group = {lanes, 1};
  launch.requires_group = lanes > 1;
  return launch.define("LANES", lanes);
}

// One candidate for each number of work-items per line. make(width, lanes) gives the launches.
template <class Make>
Candidates for_each_lane_count(const Step& step, int64_t width, int64_t vectors, const Make& make) {
  Candidates candidates;
  for (const int64_t lanes : lane_choices(vectors, step.device)) {
    KernelCandidate& candidate = candidates.emplace_back(KernelCandidate{"", make(width, lanes)});
    candidate.name = fmt::format("{}_{}x{}", candidate.launches.back().kernel, lanes, width);
  }
  return candidates;
}

// How the elements under a window, or along an axis, are reduced.
struct Reduction {
  ops::ReduceKind kind = ops::ReduceKind::kMean;
  float input_zero = 0, scale = 1;
  std::optional<ops::Rounding> rounding;

  void add_to(Launch& launch, float divisor) const {
    launch.define_if(rounding.has_value(), "ROUNDS")
        .floats({input_zero, kind == ops::ReduceKind::kMean ? scale / divisor : 1})
        .float_vector(constants_of(rounding.value_or(ops::Rounding{})));
  }
};

// `sizes` are [outer, length, inner], and x and y may have a pitch other than `inner`.
Launch reduce_launch(const Reduction& reduction, const Operand& x, const Operand& y, const Shape& sizes,
                     Range pitches, int64_t width, int64_t lanes) {
  constexpr std::pair<const char*, float> kCombiners[] = {{"binary_Add", 0},
                                                          {"binary_Add", 0},
                                                          {"binary_Mul", 1},
                                                          {"binary_Max", -INFINITY},
                                                          {"binary_Min", INFINITY}};
  const auto [combine, neutral] = kCombiners[static_cast<size_t>(reduction.kind)];
  Launch launch = shared_lines("reduce", width, lanes, sizes[0] * divide_up(sizes[2], width));
  launch.define("COMBINE", combine).tensor("x", x).tensor("y", y);
  launch.int_vector({sizes[1] * pitches[0], pitches[0]}).ints({pitches[1]}).ints(sizes).floats({neutral});
  reduction.add_to(launch, static_cast<float>(sizes[1]));
  return launch;
}

Candidates pooling_candidates(const ops::PoolGeometry& geometry, const Reduction& reduction,
                              const Step& step) {
  const Operand &x = step.inputs[0], &y = step.output;
  const int64_t height = x.shape[1], width = x.shape[2], channels = x.shape[3];
  const ops::WindowAxis &rows = geometry.window.rows, &columns = geometry.window.columns;
  if (!geometry.window.is_padded() && rows.size == height && columns.size == width &&
      y.shape[1] * y.shape[2] == 1 && rows.reach() == height && columns.reach() == width) {
    const Shape sizes = {x.shape[0], height * width, channels};
    return for_each_lane_count(step, step.widths(channels)[0], sizes[1], [&](int64_t vector, int64_t lanes) {
      return std::vector{reduce_launch(reduction, x, y, sizes, {x.pitch(), y.pitch()}, vector, lanes)};
    });
  }
  const Shape counted = geometry.count_padding ? Shape{-rows.pad_before, height + rows.pad_after,
                                                       -columns.pad_before, width + columns.pad_after}
                                               : Shape{0, height, 0, width};
  return step.for_each_width(channels, [&](int64_t vector) {
    const int64_t pixels = y.elements() / channels;
    Launch launch("pool", vector, {divide_up(channels, vector), pixels});
    launch.define_if(reduction.kind == ops::ReduceKind::kMean, "AVERAGES")
        .tensor("x", x)
        .tensor("y", y)
        .ints({x.pitch(), y.pitch(), pixels, channels})
        .int_vector({height, width, y.shape[1], y.shape[2]})
        .int_vector(arguments_of(rows))
        .int_vector(arguments_of(columns))
        .int_vector(counted);
    reduction.add_to(launch, 1);
    return std::vector{launch};
  });
}

// The [outer, length, inner] of one pass for each run of neighbouring axes that are reduced.
std::vector<Shape> reduction_passes(TensorType type, const Shape& result) {
  std::vector<Shape> passes;
  for (int64_t first = 0, last = 0; first < type.rank(); first = ++last) {
    while (last < type.rank() && result[last] == 1) ++last;
    if (type.extent(first, last) == 1) continue;
    passes.push_back({type.extent(0, first), type.extent(first, last), type.extent(last, type.rank())});
    std::fill(type.shape.begin() + first, type.shape.begin() + last, 1);
  }
  if (passes.empty()) passes.push_back({1, 1, type.elements()});
  return passes;
}

}  // namespace

// Splitting a line costs barriers, which pay only on a GPU, where work-items would otherwise be idle.
std::vector<int64_t> lane_choices(int64_t vectors, const DeviceInfo& device) {
  std::vector<int64_t> choices;
  for (const int64_t lanes : {64, 16}) {
    if (vectors >= 3 * lanes && lanes <= std::min(device.max_group_size, device.max_group_sides[0]))
      choices.push_back(lanes);
  }
  choices.insert(device.kind == DeviceKind::kCpu ? choices.begin() : choices.end(), 1);
  return choices;
}

Launch softmax_launch(const Operand& x, const Operand& y, bool logarithm, int64_t width, int64_t lanes) {
  const int64_t length = x.shape.back(), lines = x.elements() / length;
  Launch launch = shared_lines("softmax", width, lanes, lines);
  return launch.define_if(logarithm, "LOGARITHM").tensor("x", x).tensor("y", y).ints({lines, length});
}

Candidates lower(const ops::Softmax& op, const Step& step) {
  const int64_t length = step.output.shape.back(), preferred = step.widths(length)[0];
  return for_each_lane_count(step, preferred, length / preferred, [&](int64_t width, int64_t lanes) {
    return std::vector{softmax_launch(step.inputs[0], step.output, op.logarithm, width, lanes)};
  });
}

Candidates lower(const ops::Pool& op, const Step& step) {
  const bool averages = op.kind == ops::PoolKind::kAverage;
  return pooling_candidates(op.geometry, {averages ? ops::ReduceKind::kMean : ops::ReduceKind::kMax}, step);
}

Candidates lower(const ops::QuantizedAveragePool& op, const Step& step) {
  Reduction mean{ops::ReduceKind::kMean, static_cast<float>(op.input_zero), op.scale};
  if (op.output == DType::kUint8) mean.rounding = op.rounding;
  return pooling_candidates(op.geometry, mean, step);
}

Candidates lower(const ops::Reduce& op, const Step& step) {
  const std::vector<Shape> passes =
      reduction_passes({DType::kFloat32, step.inputs[0].shape}, step.output.shape);
  return for_each_lane_count(
      step, step.widths(passes[0][2])[0], passes[0][1], [&](int64_t width, int64_t lanes) {
        std::vector<Launch> launches;
        Operand x = step.inputs[0];
        for (const Shape& sizes : passes) {
          const Operand y = &sizes == &passes.back()
                                ? step.output
                                : Operand::dense({DType::kFloat32, {sizes[0], sizes[2]}});
          launches.push_back(reduce_launch({op.kind}, x, y, sizes, {sizes[2], sizes[2]}, width, lanes));
          x = y;
        }
        return launches;
      });
}

// Each end of the range takes two passes: down the columns, and then across their results.
Candidates lower(const ops::DynamicQuantize& /*op*/, const Step& step) {
  const Operand &x = step.inputs[0], &scale = step.other_outputs[0], &zero_point = step.other_outputs[1];
  const int64_t columns = x.shape.empty() ? 1 : x.shape.back(), rows = x.elements() / columns;
  return for_each_lane_count(step, step.widths(columns)[0], rows, [&](int64_t width, int64_t lanes) {
    std::vector<Launch> launches;
    const auto end_of_range = [&](ops::ReduceKind kind) {
      const Operand by_column = Operand::dense({DType::kFloat32, {columns}});
      Operand end = Operand::dense({DType::kFloat32, {}});
      launches.push_back(
          reduce_launch({kind}, x, by_column, {1, rows, columns}, {columns, columns}, width, lanes));
      launches.push_back(reduce_launch({kind}, by_column, end, {1, columns, 1}, {1, 1}, width, lanes));
      return end;
    };
    const Operand low = end_of_range(ops::ReduceKind::kMin), high = end_of_range(ops::ReduceKind::kMax);
    launches.push_back(elementwise_launch("dynamic_scale(a, b)", {low, high}, scale, width));
    launches.push_back(elementwise_launch("rint(-a / b)", {low, scale}, zero_point, width));
    launches.push_back(elementwise_launch("rint(a / b) + c", {x, scale, zero_point}, step.output, width));
    return launches;
  });
}

Candidates lower(const ops::Normalize& op, const Step& step) {
  const TensorType type{DType::kFloat32, step.output.shape};
  const int64_t groups = std::max<int64_t>(op.groups, 1), channels = op.channels(type),
                members = channels / groups;
  const int64_t item = op.groups == 0 ? channels : type.extent(1, type.rank()), pixels = item / channels;
  const bool has_planes = op.groups > 0 && op.layout == ops::Layout::kChannelsFirst;
  const int64_t lines = type.elements() / item * groups;
  const int64_t runs = has_planes ? members : pixels, length = has_planes ? pixels : members;
  const int64_t preferred = step.widths(length)[0];
  return for_each_lane_count(
      step, preferred, runs > 1 ? runs : length / preferred, [&](int64_t width, int64_t lanes) {
        Launch launch = shared_lines("normalize_lines", width, lanes, lines);
        launch.define_if(op.centred, "CENTRED")
            .tensor("x", step.inputs[ops::Normalize::kInput])
            .tensor("gains", step.inputs[ops::Normalize::kGains])
            .tensor("bias", step.inputs[ops::Normalize::kBias])
            .tensor("y", step.output)
            .ints({lines, groups, runs, length})
            .int_vector(has_planes ? Shape{item, members * pixels, pixels} : Shape{item, members, channels})
            .int_vector({members, has_planes ? 1 : 0, has_planes ? 0 : 1})
            .floats({op.epsilon})
            .float_vector({op.clamp.low, op.clamp.high});
        return std::vector{launch};
      });
}

}  // namespace edgewise::opencl
