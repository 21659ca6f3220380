// The two kernels that slide a window over the input itself: conv.cl and depthwise.cl.
#include <algorithm>

#include "engine/opencl/steps/convolution.h"

namespace edgewise::opencl {
namespace {

// What one work-item keeps in registers.
struct Tile {
  int64_t pixels, vectors, width;

  int64_t panel() const { return vectors * width; }
  std::string name() const { return fmt::format("conv_{}x{}x{}", pixels, vectors, width); }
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

Launch tiled_launch(const Convolution& conv, const Tile& tile, Operand x, const Operand& w, int64_t depth,
                    const Operand& stand_in) {
  const int64_t inputs = conv.group_inputs();
  const bool is_pointwise = conv.window == ops::Window{} &&
                            conv.y_steps[1] == conv.output.width * conv.y_steps[2] &&
                            conv.pixels() == conv.input.batch * conv.input.height * conv.input.width;
  x.zeros = is_pointwise ? 0 : inputs;
  Launch launch("conv", tile.width, tile.items(conv));
  launch.define("PIXELS", tile.pixels).define("VECTORS", tile.vectors).define("DEPTH", depth);
  launch.define_if(inputs % depth != 0, "HAS_TAIL").define_if(is_pointwise, "POINTWISE");
  conv.epilogue.add_to(launch.tensor("x", x).tensor("w", w), conv.y, stand_in);
  launch.int_vector(conv.x_steps)
      .int_vector(conv.y_steps)
      .ints({conv.pixels(), conv.groups, inputs, conv.group_outputs()})
      .int_vector(conv.sizes())
      .int_vector(arguments_of(conv.window.rows))
      .int_vector(arguments_of(conv.window.columns))
      .floats({conv.input_zero});
  return launch;
}

KernelCandidate tiled_candidate(const Convolution& conv, const Tile& tile, bool wants_images,
                                const Step& step) {
  const int64_t inputs = conv.group_inputs();
  const Operand weights = packed_panels(conv, conv.groups, tile.panel());
  const Operand w = as_image_if(wants_images, weights, {}, step.device);
  const Operand x = as_image_if(wants_images && reads_apart(conv), conv.x,
                                {conv.x_steps[2], conv.x_steps[3], inputs}, step.device);
  // Wide vectors mean a CPU, which can broadcast a float as it loads it.
  const int64_t depth = inputs < 4 || (tile.width > 4 && x.storage == DType::kFloat32) ? 1 : 4;
  return {tile.name() + (x.is_image || w.is_image ? "_images" : ""),
          {tiled_launch(conv, tile, x, w, depth, conv.epilogue.bias.value_or(weights))}};
}

// Regroups int8 packed_panels() into words of four input channels, which are padded with zeros. Each panel
// starts with a row that holds -`zero_point` times the sum of each output channel's weights.
Operand packed_words(const Operand& panels, int32_t zero_point) {
  const int64_t taps = panels.shape[1], inputs = panels.shape[2], panel = panels.shape[3];
  const int64_t words = divide_up(inputs, 4);
  const TensorType type{DType::kInt32, {panels.shape[0], 1 + taps * words, panel}};
  return Operand::dense(type, [=] {
    const Tensor plain = panels.memory->contents();
    const int8_t* from = plain.values<int8_t>().data();
    Tensor packed(type);
    for (int64_t i = 0; i < type.shape[0]; ++i) {
      int32_t* sums = &packed.values<int32_t>()[i * type.shape[1] * panel];
      for (int64_t row = 0; row < taps * inputs; ++row) {
        const int64_t tap = row / inputs, input = row % inputs;
        int8_t* to = reinterpret_cast<int8_t*>(sums + (1 + tap * words + input / 4) * panel) + input % 4;
        for (int64_t output = 0; output < panel; ++output, ++from) {
          to[4 * output] = *from;
          sums[output] -= zero_point * *from;
        }
      }
    }
    return packed;
  });
}

KernelCandidate dot_product_candidate(const Convolution& conv, const Tile& tile, const DotProduct& dot) {
  const int32_t shift = dot.is_signed ? 128 : 0;
  const Operand w = packed_words(packed_panels(conv, conv.groups, tile.panel()),
                                 static_cast<int32_t>(conv.input_zero) - shift);
  const bool is_aligned =
      conv.x.offset % 4 == 0 && conv.x_steps[2] % 4 == 0 && (conv.groups == 1 || conv.x_steps[3] % 4 == 0);
  Launch launch = tiled_launch(conv, tile, conv.x, w, 4, *conv.epilogue.bias);
  launch.define("DOT_PRODUCTS", 1).define(fmt::format("USES_{}", dot.name), 1);
  launch.define("INPUT_SHIFT", shift).define_if(is_aligned, "IS_ALIGNED");
  launch.language = dot.language;
  launch.uses_extension = true;
  return {fmt::format("{}_{}", tile.name(), dot.name), {launch}};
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

Candidates dot_product_candidates(const Convolution& conv, const Step& step) {
  // No sum of this many products of 255 and -128 overflows, so it does not matter which functions saturate.
  constexpr int64_t kLongestSum = 1 << 16;
  // With one or two input channels, at least half of each word would be padding.
  const int64_t inputs = conv.group_inputs();
  if (!step.dot_product || conv.x.storage != DType::kUint8 || conv.weight_storage != DType::kInt8 ||
      inputs < 3 || inputs * conv.window.area() > kLongestSum)
    return {};
  Candidates candidates;
  for (const Tile& tile : tiles_for(conv, step))
    candidates.push_back(dot_product_candidate(conv, tile, *step.dot_product));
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
