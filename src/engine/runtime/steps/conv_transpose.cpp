// A task sums part of an output row for one panel of channels. Each tap of the window that reaches it is one
// matrix product, from a run of input pixels to every stride-th output pixel, so no zero is ever multiplied.
#include "engine/runtime/panels.h"
#include "engine/runtime/routine.h"

namespace edgewise::runtime {
namespace {

using ops::ConvTranspose;

class TransposedConv {
 public:
  TransposedConv(const ConvTranspose& op, const ops::ImageShape& input, const ops::ImageShape& output,
                 const kernels::Kernels& kernels)
      : window_(op.geometry.window),
        groups_(op.geometry.groups),
        input_(input),
        output_(output),
        panels_(kernels.gemm_f32, output.channels / groups_, {{0, input.channels / groups_}}),
        tile_width_(std::min({output.width, kPixelsAtOnce * window_.columns.stride, kWidestTile})) {
    for (int64_t pixel = 0; pixel < kPixelsAtOnce; ++pixel) row_offsets_.push_back(pixel * input.channels);
  }

  std::string name() const { return "transposed_" + panels_.name("f32"); }
  int64_t packed_elements() const { return panel_count() * window_.area() * panels_.panel_elements(); }
  int64_t scratch_bytes() const { return (tile_width_ + kPixelsAtOnce) * panels_.width() * 4; }

  // For each panel, its taps in order.
  void pack(const float* weights, float* packed) const {
    const int64_t area = window_.area(), input_stride = output_.channels / groups_ * area;
    for (int64_t panel = 0; panel < panel_count(); ++panel) {
      const float* first =
          weights + first_input_of(panel) * input_stride + panel % panels_.count() * panels_.width() * area;
      for (int64_t tap = 0; tap < area; ++tap, packed += panels_.panel_elements()) {
        const auto row_of = [=](int64_t k) { return first + k * input_stride + tap; };
        panels_.pack(panel % panels_.count(), row_of, area, packed);
      }
    }
  }

  // Neighbouring tasks share a panel, which keeps its weights in cache.
  void run(const Call& call, const float* packed) const {
    const int64_t tiles = divide_up(output_.width, tile_width_), rows = output_.batch * output_.height;
    call.for_each(panel_count() * rows * tiles, [&](int64_t task, std::byte* scratch) {
      const int64_t first = task % tiles * tile_width_;
      const Tile tile{task / tiles / rows, task / tiles % rows, first,
                      std::min(first + tile_width_, output_.width), reinterpret_cast<float*>(scratch)};
      sum(call, packed, tile);
    });
  }

 private:
  static constexpr int64_t kPixelsAtOnce = 96, kWidestTile = 1536;

  struct Tile {
    int64_t panel, row;   // counted over all groups, and over all images
    int64_t first, last;  // output columns
    float* sums;
  };

  int64_t panel_count() const { return groups_ * panels_.count(); }
  int64_t first_input_of(int64_t panel) const {
    return panel / panels_.count() * (input_.channels / groups_);
  }

  void sum(const Call& call, const float* packed, const Tile& tile) const {
    const int64_t width = panels_.width(), own_panel = tile.panel % panels_.count();
    const int64_t channel = tile.panel / panels_.count() * (output_.channels / groups_) + own_panel * width;
    const int64_t channels = panels_.columns_of(own_panel), pixels = tile.last - tile.first;
    std::fill_n(tile.sums, width, 0.0f);
    std::copy_n(call.input<float>(ConvTranspose::kBias) + channel, channels, tile.sums);
    for (int64_t x = 1; x < pixels; ++x) std::copy_n(tile.sums, width, tile.sums + x * width);

    const ops::WindowAxis& rows = window_.rows;
    for (int64_t tap_row = 0; tap_row < rows.size; ++tap_row) {
      const int64_t travel = tile.row % output_.height + rows.pad_before - tap_row * rows.dilation;
      if (travel < 0 || travel % rows.stride != 0 || travel / rows.stride >= input_.height) continue;
      const int64_t source = tile.row / output_.height * input_.height + travel / rows.stride;
      add_row(call.input<float>(0) + source * input_.width * input_.channels + first_input_of(tile.panel),
              packed + (tile.panel * rows.size + tap_row) * window_.columns.size * panels_.panel_elements(),
              tile);
    }

    float* y = call.output<float>() + (tile.row * output_.width + tile.first) * output_.channels + channel;
    for (int64_t x = 0; x < pixels; ++x)
      std::copy_n(tile.sums + x * width, channels, y + x * output_.channels);
  }

  void add_row(const float* input, const float* weights, const Tile& tile) const {
    const ops::WindowAxis& columns = window_.columns;
    const int64_t width = panels_.width();
    for (int64_t tap = 0; tap < columns.size; ++tap) {
      const int64_t shift = tap * columns.dilation - columns.pad_before;
      const auto inputs_before = [&](int64_t column) {
        return std::min(input_.width, divide_up(std::max<int64_t>(column - shift, 0), columns.stride));
      };
      const int64_t first = inputs_before(tile.first), count = inputs_before(tile.last) - first;
      if (count == 0) continue;
      float* sums = tile.sums + (first * columns.stride + shift - tile.first) * width;
      panels_.multiply({.input = input + first * input_.channels,
                        .row_offsets = row_offsets_.data(),
                        .rows = count,
                        .weights = weights + tap * panels_.panel_elements(),
                        .initial = sums,
                        .initial_stride = columns.stride * width,
                        .output = sums,
                        .output_stride = columns.stride * width,
                        .columns = width},
                       tile.sums + tile_width_ * width);
    }
  }

  ops::Window window_;
  int64_t groups_;
  ops::ImageShape input_, output_;
  Panels<float> panels_;
  int64_t tile_width_;
  std::vector<int64_t> row_offsets_;
};

}  // namespace

Result<Routine> prepare(const ConvTranspose& op, const StepContext& step) {
  EW_TRY(step.expect_float32());
  const ops::Layout layout = op.geometry.layout;
  if (layout != ops::Layout::kChannelsLast)
    return unsupported("only the channels-last (NHWC) layout has a kernel");
  const ops::ImageShape input = EW_TRY(ops::ImageShape::of(step.inputs[0], layout));
  const TransposedConv conv(op, input, EW_TRY(ops::ImageShape::of(step.outputs[0], layout)), step.kernels);
  const TensorType packed_type{DType::kFloat32, {conv.packed_elements()}};
  EW_TRY(packed_type.check());
  Routine routine{.kernel = step.kernel_name(conv.name()), .scratch_bytes = conv.scratch_bytes()};
  if (const Tensor* weights = step.constants[ConvTranspose::kWeights]) {
    const Tensor packed = step.store.packed_floats(
        conv.packed_elements(), [&](float* to) { conv.pack(weights->values<float>().data(), to); });
    routine.packed_inputs = {ConvTranspose::kWeights};
    routine.run = [=](const Call& call) { conv.run(call, packed.values<float>().data()); };
    return routine;
  }
  routine.workspace_bytes = packed_type.bytes();
  routine.run = [=](const Call& call) {
    auto* packed = reinterpret_cast<float*>(call.workspace);
    conv.pack(call.input<float>(ConvTranspose::kWeights), packed);
    conv.run(call, packed);
  };
  return routine;
}

}  // namespace edgewise::runtime
