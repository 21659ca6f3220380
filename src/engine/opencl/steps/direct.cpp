// The two kernels that slide a window over the input itself: conv.cl and depthwise.cl.
#include <algorithm>

#include "engine/opencl/steps/convolution.h"

namespace edgewise::opencl {
namespace {

// What one work-item keeps in registers.
struct Tile {
  int64_t pixels, vectors, width;

  int64_t panel() const { return vectors * width; }
  Range items(const Convolution& conv) const {
    return {conv.groups * divide_up(conv.group_outputs(), panel()), divide_up(conv.pixels(), pixels)};
  }
};

// The first tile that the layer can fill is the untuned choice.
std::vector<Tile> tiles_for(const Convolution& conv, const Step& step) {
  constexpr std::pair<int64_t, int64_t> kShapes[] = {{4, 2}, {4, 1}, {1, 1}, {8, 1}, {2, 2},
                                                     {6, 2}, {4, 4}, {6, 4}, {1, 4}};
  const std::vector<int64_t> widths = step.widths(conv.group_outputs());
  std::vector<Tile> tiles;
  for (const int64_t width : widths) {
    for (const auto& [pixels, vectors] : kShapes) {
      const Tile tile{pixels, vectors, width};
      const bool is_filled =
          pixels <= conv.pixels() &&
          (vectors == 1 || 2 * round_up(conv.group_outputs(), tile.panel()) <= 3 * conv.group_outputs());
      const bool is_too_small = pixels == 1 && conv.pixels() >= 64;
      // One tile is enough to show what another width is worth.
      if (is_filled && !is_too_small && (width == widths[0] || tiles.back().width != width))
        tiles.push_back(tile);
    }
  }
  return tiles;
}

// A kernel may not write the buffer under an image that it reads, as it would within a concatenation.
bool reads_apart(const Convolution& conv) { return conv.x.memory != conv.y.memory; }

KernelCandidate tiled_candidate(const Convolution& conv, const Tile& tile, bool wants_images,
                                const Step& step) {
  const int64_t inputs = conv.group_inputs();
  const bool is_pointwise = conv.window == ops::Window{} &&
                            conv.y_steps[1] == conv.output.width * conv.y_steps[2] &&
                            conv.pixels() == conv.input.batch * conv.input.height * conv.input.width;
  const Operand weights = packed_panels(conv, conv.groups, tile.panel());
  const Operand w = as_image_if(wants_images, weights, {}, step.device);
  Operand x = as_image_if(wants_images && reads_apart(conv), conv.x,
                          {conv.x_steps[2], conv.x_steps[3], inputs}, step.device);
  x.zeros = is_pointwise ? 0 : inputs;
  // Wide vectors mean a CPU, which can broadcast a float as it loads it.
  const int64_t depth = inputs < 4 || (tile.width > 4 && x.storage == DType::kFloat32) ? 1 : 4;

  Launch launch("conv", tile.width, tile.items(conv));
  launch.define("PIXELS", tile.pixels).define("VECTORS", tile.vectors).define("DEPTH", depth);
  launch.define_if(inputs % depth != 0, "HAS_TAIL").define_if(is_pointwise, "POINTWISE");
  conv.epilogue.add_to(launch.tensor("x", x).tensor("w", w), conv.y, conv.epilogue.bias.value_or(weights));
  launch.int_vector(conv.x_steps)
      .int_vector(conv.y_steps)
      .ints({conv.pixels(), conv.groups, inputs, conv.group_outputs()})
      .int_vector(conv.sizes())
      .int_vector(arguments_of(conv.window.rows))
      .int_vector(arguments_of(conv.window.columns))
      .floats({conv.input_zero});
  return {fmt::format("conv_{}x{}x{}{}", tile.pixels, tile.vectors, tile.width,
                      x.is_image || w.is_image ? "_images" : ""),
          {launch}};
}

KernelCandidate depthwise_candidate(const Convolution& conv, int64_t pixels, int64_t width, bool wants_images,
                                    const Step& step) {
  const ops::WindowAxis& columns = conv.window.columns;
  const Operand w =
      as_image_if(wants_images, packed_panels(conv, 1, conv.groups), {conv.groups}, step.device);
  Operand x =
      as_image_if(wants_images && reads_apart(conv), conv.x, {conv.x_steps[2], conv.groups}, step.device);
  x.zeros = width;
  const int64_t runs = conv.output.batch * conv.output.height * divide_up(conv.output.width, pixels);
  Launch launch("depthwise", width, {divide_up(conv.groups, width), runs});
  launch.define("PIXELS", pixels).define("COLUMNS", columns.size);
  launch.define("STRIDE", columns.stride).define("DILATION", columns.dilation);
  conv.epilogue.add_to(launch.tensor("x", x).tensor("w", w), conv.y, *conv.epilogue.bias);
  launch.ints({conv.x_steps[2], conv.y_steps[2], conv.input.batch, conv.groups})
      .int_vector(conv.sizes())
      .int_vector(arguments_of(conv.window.rows))
      .ints({columns.pad_before})
      .floats({conv.input_zero});
  return {fmt::format("depthwise_{}x{}{}", pixels, width, x.is_image || w.is_image ? "_images" : ""),
          {launch}};
}

}  // namespace

Operand packed_panels(const Convolution& conv, int64_t groups, int64_t panel) {
  const int64_t inputs = conv.group_inputs(), outputs = conv.output.channels / groups,
                taps = conv.window.area();
  const int64_t panels = divide_up(outputs, panel);
  // A phase of a transposed convolution may have no taps, and a buffer cannot be empty.
  const TensorType type{conv.weight_storage, {groups * panels, std::max<int64_t>(taps, 1), inputs, panel}};
  return Operand::dense(type, [=, weights = conv.weights, channels = conv.output.channels] {
    const Tensor plain = weights();
    Tensor packed({DType::kFloat32, type.shape});
    const float* from = plain.values<float>().data();
    for (int64_t channel = 0; channel < channels; ++channel) {
      const int64_t output = channel % outputs, first = (channel / outputs * panels + output / panel) * taps;
      float* to = packed.values<float>().data() + first * inputs * panel + output % panel;
      for (int64_t input = 0; input < inputs; ++input) {
        for (int64_t tap = 0; tap < taps; ++tap) to[(tap * inputs + input) * panel] = *from++;
      }
    }
    return packed.converted(type.dtype);
  });
}

Candidates direct_candidates(const Convolution& conv, const Step& step) {
  Candidates candidates;
  for (const bool wants_images : image_choices(step)) {
    DeviceInfo device = step.device;
    if (wants_images) device.vector_width = 4;
    for (const Tile& tile : tiles_for(conv, {device, step.options})) {
      if (!wants_images || tile.width == 4)
        candidates.push_back(tiled_candidate(conv, tile, wants_images, step));
    }
  }
  return candidates;
}

Candidates depthwise_candidates(const Convolution& conv, const Step& step) {
  constexpr int64_t kMaxUnrolledReach = 64;
  const ops::WindowAxis& columns = conv.window.columns;
  if (!conv.is_depthwise() || conv.groups < 4 || columns.reach() > kMaxUnrolledReach || columns.stride > 4)
    return {};
  Candidates candidates;
  for (const bool wants_images : image_choices(step)) {
    for (const int64_t width : wants_images ? Shape{4} : step.widths(conv.groups)) {
      for (const int64_t pixels : {4, 2, 7, 1}) {
        if (pixels == 1 ? conv.output.width < 4 : pixels <= conv.output.width)
          candidates.push_back(depthwise_candidate(conv, pixels, width, wants_images, step));
      }
    }
  }
  return candidates;
}

}  // namespace edgewise::opencl
