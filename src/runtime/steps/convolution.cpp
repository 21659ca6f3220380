// Dense and grouped convolution as a matrix product: a row for each output pixel, read in place from its
// band.
#include "runtime/bands.h"
#include "runtime/panels.h"

namespace edgewise::runtime {
namespace {

// Where a pixel's patch lies in a padded band, for one group. Taps that touch are one segment.
std::vector<kernels::Segment> patch_segments(const ConvProblem& p) {
  const int64_t channels = p.input.channels, length = channels / p.groups;
  std::vector<kernels::Segment> segments;
  for (int64_t y = 0; y < p.window.rows.size; ++y) {
    for (int64_t x = 0; x < p.window.columns.size; ++x) {
      const int64_t offset =
          (y * p.window.rows.dilation * p.padded_width() + x * p.window.columns.dilation) * channels;
      if (segments.empty() || segments.back().offset + segments.back().length != offset)
        segments.push_back({offset, 0});
      segments.back().length += length;
    }
  }
  return segments;
}

// Each band streams all the weights once. Small weights stay in cache, and then small bands keep their input
// and output there too. Large weights come from memory, and need many pixels to pay for the trip.
int64_t bands_per_image(const ConvProblem& p, int64_t weight_bytes, int64_t element_bytes, int threads) {
  const bool is_streamed = weight_bytes > (384 << 10);
  const int64_t pixel_bytes =
      p.input.channels * element_bytes * p.window.rows.stride * p.window.columns.stride;
  const int64_t pixels = is_streamed ? std::clamp<int64_t>((448 << 10) / pixel_bytes, 96, 256) : 96;
  const int64_t bands = divide_up(p.output.height * p.output.width, pixels);
  return bands >= threads ? round_up(bands, threads) : bands;
}

template <class Input, class Sum>
class GemmConv {
 public:
  using Arguments = kernels::GemmArguments<Input>;

  // Some of a band's output channels.
  struct Tile {
    int64_t panel;  // counted over all groups
    int64_t first_channel, output_offset;
    Sum* sums;  // scratch for the band's pixels x the panel's width
  };

  GemmConv(const ConvProblem& problem, std::span<const kernels::GemmKernel<Input>> choices, int threads,
           bool is_staged)
      : problem_(problem),
        panels_(choices, problem.output.channels / problem.groups, patch_segments(problem)),
        bands_(problem, bands_per_image(problem, weight_elements() * sizeof(Input), sizeof(Input), threads)),
        is_staged_(is_staged),
        splits_(std::min(panel_count(), divide_up(threads, bands_.count()))) {
    const int64_t channels = problem.input.channels;
    for (int64_t y = 0; y < bands_.tallest(); ++y) {
      for (int64_t x = 0; x < problem.output.width; ++x) {
        row_offsets_.push_back(
            (y * problem.window.rows.stride * problem.padded_width() + x * problem.window.columns.stride) *
            channels);
      }
    }
  }

  const Panels<Input, Sum>& panels() const { return panels_; }
  int64_t output_channels() const { return problem_.output.channels; }
  int64_t panel_count() const { return problem_.groups * panels_.count(); }
  int64_t weight_elements() const { return panel_count() * panels_.panel_elements(); }
  // A vector of slack, since a kernel reads its last segment up to a multiple of kr.
  int64_t scratch_bytes() const {
    return sums_bytes() + (is_staged_ ? bands_.staged_elements() * int64_t{sizeof(Input)} + kAlignment : 0);
  }
  int64_t first_channel_of(int64_t panel) const {
    return panel / panels_.count() * (output_channels() / problem_.groups) +
           panel % panels_.count() * panels_.width();
  }

  // From [outputs, inputs of a group, rows, columns].
  void pack_weights(const Input* weights, Input* packed) const {
    const int64_t area = problem_.window.area(), inputs = problem_.input.channels / problem_.groups;
    for (int64_t panel = 0; panel < panel_count(); ++panel) {
      const Input* first = weights + first_channel_of(panel) * inputs * area;
      const auto row_of = [=](int64_t k) { return first + k % inputs * area + k / inputs; };
      panels_.pack(panel % panels_.count(), row_of, inputs * area, packed + panel * panels_.panel_elements());
    }
  }

  // stage(from, to, count) converts a band's input. finish(arguments, tile) completes the arguments and
  // multiplies.
  template <class From, class Stage, class Finish>
  void run(const Call& call, const Input* weights, const Stage& stage, const Finish& finish) const {
    call.for_each(bands_.count() * splits_, [&](int64_t task, std::byte* scratch) {
      const Band band = bands_[task / splits_];
      auto* staged = reinterpret_cast<Input*>(scratch + sums_bytes());
      if (is_staged_) bands_.stage(band, call.input<From>(0), staged, stage);
      const Input* input = is_staged_ ? staged : call.input<Input>(0) + bands_.input_offset(band);
      const int64_t split = task % splits_;
      for (int64_t panel = panel_count() * split / splits_; panel < panel_count() * (split + 1) / splits_;
           ++panel) {
        const int64_t channel = first_channel_of(panel);
        finish(
            Arguments{.input = input + panel / panels_.count() * (problem_.input.channels / problem_.groups),
                      .row_offsets = row_offsets_.data(),
                      .rows = band.rows * problem_.output.width,
                      .weights = weights + panel * panels_.panel_elements(),
                      .output_stride = output_channels(),
                      .columns = panels_.columns_of(panel % panels_.count())},
            Tile{panel, channel, bands_.output_offset(band) + channel, reinterpret_cast<Sum*>(scratch)});
      }
    });
  }

 private:
  int64_t sums_bytes() const {
    return round_up(std::ssize(row_offsets_) * panels_.width() * sizeof(Sum), kAlignment);
  }

  ConvProblem problem_;
  Panels<Input, Sum> panels_;
  Bands bands_;
  bool is_staged_;
  int64_t splits_;  // of the panels, where bands alone would leave threads idle
  std::vector<int64_t> row_offsets_;
};

using FloatConv = GemmConv<float, float>;
using IntegerConv = GemmConv<int16_t, int32_t>;

// The weights, and after them a panel's width of bias for each panel.
void pack_with_bias(const FloatConv& conv, const float* weights, const float* bias, float* packed) {
  conv.pack_weights(weights, packed);
  packed += conv.weight_elements();
  for (int64_t panel = 0; panel < conv.panel_count(); ++panel, packed += conv.panels().width()) {
    std::fill_n(packed, conv.panels().width(), 0.0f);
    std::copy_n(bias + conv.first_channel_of(panel), conv.panels().columns_of(panel % conv.panels().count()),
                packed);
  }
}

void run_float(const FloatConv& conv, const ops::Clamp& clamp, const float* packed, const Call& call) {
  const auto* residual = call.input<float>(ops::Conv::kResidual);
  const auto copy = [](const float* from, float* to, int64_t count) { std::copy_n(from, count, to); };
  conv.run<float>(call, packed, copy, [&](FloatConv::Arguments g, const FloatConv::Tile& tile) {
    g.initial = packed + conv.weight_elements() + tile.panel * conv.panels().width();
    g.output = call.output<float>() + tile.output_offset;
    g.residual = residual ? residual + tile.output_offset : nullptr;
    g.clamp = clamp;
    conv.panels().multiply(g, tile.sums);
  });
}

void run_integer(const IntegerConv& conv, const ops::QuantizedConv& op, const kernels::Kernels& kernels,
                 const int16_t* packed, const int32_t* zeros, const Call& call) {
  const auto widen = [&](const uint8_t* from, int16_t* to, int64_t count) {
    kernels.widen(from, to, count, static_cast<int32_t>(op.input_zero));
  };
  conv.run<uint8_t>(call, packed, widen, [&](IntegerConv::Arguments g, const IntegerConv::Tile& tile) {
    g.initial = zeros;
    if (op.output == DType::kInt32) {
      g.output = call.output<int32_t>() + tile.output_offset;
      return conv.panels().multiply(g, tile.sums);
    }
    const int64_t columns = g.columns;
    g.output = tile.sums;
    g.output_stride = g.columns = conv.panels().width();
    conv.panels().multiply(g, tile.sums);
    kernels.requantize_i32(requantization(op, call, tile.sums, g.output_stride, g.rows, columns,
                                          tile.output_offset, tile.first_channel, conv.output_channels()));
  });
}

}  // namespace

Result<Routine> prepare(const ops::Conv& op, const StepContext& step) {
  EW_TRY(step.expect_float32());
  const ConvProblem problem = EW_TRY(ConvProblem::of(op.geometry, step));
  const Tensor *weights = step.constants[ops::Conv::kWeights], *bias = step.constants[ops::Conv::kBias];
  if (weights && problem.is_depthwise()) return prepare_depthwise(op, problem, step);
  if (auto routine = weights ? prepare_winograd(op, problem, step) : std::nullopt) return *routine;

  const FloatConv conv(problem, step.kernels.gemm_f32, step.threads, problem.window.is_padded());
  const TensorType packed_type{DType::kFloat32,
                               {conv.weight_elements() + conv.panel_count() * conv.panels().width()}};
  Routine routine{.kernel = step.kernel_name(conv.panels().name("f32")),
                  .scratch_bytes = conv.scratch_bytes()};
  if (weights && bias) {
    Tensor packed(packed_type);
    pack_with_bias(conv, weights->converted(DType::kFloat32).values<float>().data(),
                   bias->values<float>().data(), packed.values<float>().data());
    routine.packed_input = ops::Conv::kWeights;
    routine.run = [=](const Call& call) { run_float(conv, op.clamp, packed.values<float>().data(), call); };
    return routine;
  }
  if (step.inputs[ops::Conv::kWeights].dtype != DType::kFloat32)
    return unsupported("its weights must be float32");
  routine.workspace_bytes = packed_type.bytes();
  routine.run = [=](const Call& call) {
    auto* packed = reinterpret_cast<float*>(call.workspace);
    pack_with_bias(conv, call.input<float>(ops::Conv::kWeights), call.input<float>(ops::Conv::kBias), packed);
    run_float(conv, op.clamp, packed, call);
  };
  return routine;
}

Result<Routine> prepare(const ops::QuantizedConv& op, const StepContext& step) {
  const ConvProblem problem = EW_TRY(ConvProblem::of(op.geometry, step));
  const Tensor* weights = step.constants[ops::QuantizedConv::kWeights];
  if (!weights) return unsupported("its weights must be constant");
  const std::optional<Routine> special =
      problem.is_depthwise() ? prepare_depthwise(op, problem, step) : prepare_winograd(op, problem, step);
  if (special) return *special;
  const IntegerConv conv(problem, step.kernels.gemm_i16, step.threads, /*is_staged=*/true);
  Tensor packed({DType::kInt16, {conv.weight_elements()}});
  conv.pack_weights(weights->converted(DType::kInt16).values<int16_t>().data(),
                    packed.values<int16_t>().data());
  const auto run = [conv, op, packed, zeros = std::vector<int32_t>(conv.panels().width()),
                    &kernels = step.kernels](const Call& call) {
    run_integer(conv, op, kernels, packed.values<int16_t>().data(), zeros.data(), call);
  };
  return Routine{step.kernel_name(conv.panels().name("i16")), run, conv.scratch_bytes(), 0,
                 ops::QuantizedConv::kWeights};
}

}  // namespace edgewise::runtime
