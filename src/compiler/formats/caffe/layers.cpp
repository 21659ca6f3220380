// Translates each type of Caffe layer to ONNX nodes.
#include <algorithm>

#include "compiler/formats/caffe/layer.h"
#include "compiler/formats/onnx/node.h"

namespace edgewise::caffe {
namespace {

using formats::resolve_axis;

Result<int64_t> axis_of(const Layer& l, const Field& p, int64_t fallback = 1) {
  return resolve_axis(p.integer("axis", fallback), l.rank());
}

Tensor flattened(const Tensor& blob) { return blob.reshaped({blob.elements()}); }

// A number for each axis of a window, from `name` (one for all, or one each) or from STEM_h and STEM_w.
Result<Shape> window_numbers(const Layer& l, const Field& p, std::string_view name, const std::string& stem,
                             int64_t fallback) {
  if (l.rank() < 3) return invalid("the bottom has no axis to slide along");
  Shape values = p.integers(name);
  if (values.empty() && (p.has(stem + "_h") || p.has(stem + "_w")))
    values = {p.integer(stem + "_h", fallback), p.integer(stem + "_w", fallback)};
  if (values.size() <= 1) return Shape(l.rank() - 2, values.empty() ? fallback : values[0]);
  if (std::ssize(values) != l.rank() - 2)
    return invalid("the layer has {} values of {} for {} axes", values.size(), name, l.rank() - 2);
  return values;
}

Result<NodeAttributes> read_window_attributes(const Layer& l, const Field& p) {
  const Shape kernel = EW_TRY(window_numbers(l, p, "kernel_size", "kernel", 0));
  const Shape strides = EW_TRY(window_numbers(l, p, "stride", "stride", 1));
  const Shape before = EW_TRY(window_numbers(l, p, "pad", "pad", 0));
  Shape pads = before;
  pads.insert(pads.end(), before.begin(), before.end());
  return NodeAttributes{{"kernel_shape", kernel}, {"strides", strides}, {"pads", pads}};
}

template <bool kIsTransposed>
Result<void> convolution(Layer& l, const Field& p) {
  p.ignore({"force_nd_im2col"});
  if (EW_TRY(axis_of(l, p)) != 1) return unsupported("the channels must be axis 1");
  const std::span<const Tensor> blobs = EW_TRY(l.blobs(p.flag("bias_term", true) ? 2 : 1));
  const int64_t groups = p.integer("group", 1), outputs = p.integer("num_output", 0);
  const Shape& shape = blobs[0].shape();
  if (groups < 1 || shape.size() < 2 ||
      outputs != (kIsTransposed ? saturating_multiply(shape[1], groups) : shape[0]))
    return invalid("weights of {} do not make {} outputs in {} groups", format_shape(shape), outputs, groups);
  NodeAttributes attributes = EW_TRY(read_window_attributes(l, p));
  attributes.emplace_back("dilations", EW_TRY(window_numbers(l, p, "dilation", "dilation", 1)));
  attributes.emplace_back("group", groups);
  Names inputs = {l.bottom(), l.weight("weight", blobs[0])};
  if (blobs.size() == 2) inputs.push_back(l.weight("bias", flattened(blobs[1])));
  return l.finish(kIsTransposed ? "ConvTranspose" : "Conv", inputs, attributes);
}

Result<void> inner_product(Layer& l, const Field& p) {
  const int64_t axis = EW_TRY(axis_of(l, p)), outputs = p.integer("num_output", 0);
  const std::span<const Tensor> blobs = EW_TRY(l.blobs(p.flag("bias_term", true) ? 2 : 1));
  const bool is_transposed = p.flag("transpose", false);
  const int64_t depth = outputs > 0 ? blobs[0].elements() / outputs : 0;
  // Old files give every blob four axes, so only the last tells how the matrix lies.
  const Shape matrix = is_transposed ? Shape{depth, outputs} : Shape{outputs, depth};
  if (depth == 0 || depth * outputs != blobs[0].elements() || blobs[0].shape().empty() ||
      (blobs[0].shape().back() != matrix[1] && blobs[0].shape()[0] != matrix[0]))
    return invalid("weights of {} do not make {} outputs", format_shape(blobs[0].shape()), outputs);
  Names inputs = {l.add("Flatten", {l.bottom()}, {{"axis", axis}}),
                  l.weight("weight", blobs[0].reshaped(matrix))};
  if (blobs.size() == 2) inputs.push_back(l.weight("bias", flattened(blobs[1])));
  const NodeAttributes attributes = {{"transB", int64_t{!is_transposed}}};
  l.top_rank = axis + 1;
  if (axis == 1) return l.finish("Gemm", inputs, attributes);
  return l.finish("Reshape",
                  {l.add("Gemm", inputs, attributes), l.joined({l.sizes(0, axis), l.list({outputs})})});
}

// Caffe rounds the output's size up, and an average counts the padding but nothing beyond it.
Result<void> pooling(Layer& l, const Field& p) {
  const bool is_average = p.choice("pool", {"MAX", "AVE"}) == 1;
  const bool rounds_down = p.choice("round_mode", {"CEIL", "FLOOR"}) == 1,
             rounds_up = p.flag("ceil_mode", true) && !rounds_down;
  NodeAttributes attributes = EW_TRY(read_window_attributes(l, p));
  if (p.flag("global_pooling", false))
    return l.finish(is_average ? "GlobalAveragePool" : "GlobalMaxPool", {l.bottom()});
  if (l.top_count() > 1)
    return unsupported("a second top, for the positions of the maxima, is not supported");
  attributes.emplace_back("ceil_mode", int64_t{rounds_up});
  if (is_average) attributes.emplace_back("count_include_pad", int64_t{1});
  return l.finish(is_average ? "AveragePool" : "MaxPool", {l.bottom()}, attributes);
}

Result<void> local_response(Layer& l, const Field& p) {
  const int64_t size = p.integer("local_size", 5), pad = size / 2;
  const float alpha = p.real("alpha", 1), beta = p.real("beta", 0.75f), k = p.real("k", 1);
  if (size % 2 != 1) return invalid("the local_size must be odd, and is {}", size);
  if (p.choice("norm_region", {"ACROSS_CHANNELS", "WITHIN_CHANNEL"}) != 1)
    return l.finish("LRN", {l.bottom()}, {{"size", size}, {"alpha", alpha}, {"beta", beta}, {"bias", k}});
  const Name mean =
      l.add("AveragePool", {l.add("Mul", {l.bottom(), l.bottom()})},
            {{"kernel_shape", Shape(2, size)}, {"pads", Shape(4, pad)}, {"count_include_pad", int64_t{1}}});
  const Name base =
      l.add("Add", {l.add("Mul", {mean, l.number(alpha)}), l.number(1)});  // Caffe uses no k here
  return l.finish("Mul", {l.bottom(), l.add("Pow", {base, l.number(-beta)})});
}

// The first two blobs are running sums, and the third is their total weight.
Result<void> batch_norm(Layer& l, const Field& p) {
  p.ignore({"moving_average_fraction"});
  if (!p.flag("use_global_stats", true))
    return unsupported("the layer uses each batch's own statistics").hint("set use_global_stats: true");
  const std::span<const Tensor> blobs = EW_TRY(l.blobs(3));
  if (blobs[2].elements() != 1)
    return invalid("the third blob must be one number, and is {}", blobs[2].type());
  const float weight = blobs[2].values<float>()[0], factor = weight == 0 ? 0 : 1 / weight;
  const auto statistic = [&](std::string_view role, const Tensor& sums) {
    std::vector<float> values = sums.to_vector<float>();
    for (float& value : values) value *= factor;
    return l.weight(role, Tensor::list(values));
  };
  const auto all = [&](std::string_view role, float value) {
    return l.weight(role, Tensor::list(std::vector<float>(blobs[0].elements(), value)));
  };
  return l.finish("BatchNormalization",
                  {l.bottom(), all("scale", 1), all("bias", 0), statistic("mean", blobs[0]),
                   statistic("variance", blobs[1])},
                  {{"epsilon", p.real("eps", 1e-5f)}});
}

// A blob, or else the second bottom, shaped so that its axes line up with the first bottom's from the layer's
// axis.
Result<Name> lined_up(Layer& l, const Field& p, std::string_view role, const Tensor* blob) {
  p.ignore({"num_axes"});  // the blob's shape tells
  const int64_t axis = EW_TRY(axis_of(l, p)), rank = blob ? blob->type().rank() : l.rank(1);
  const int64_t missing = l.rank() - axis - rank;
  if (missing < 0) return invalid("{} axes do not fit from axis {} of {}", rank, axis, l.rank());
  if (!blob)
    return l.add("Reshape", {l.bottom(1), l.joined({l.sizes(0, rank, 1), l.list(Shape(missing, 1))})});
  Shape shape = blob->shape();
  shape.resize(rank + missing, 1);
  return l.weight(role, blob->reshaped(shape));
}

Result<void> scale(Layer& l, const Field& p) {
  const bool learns_factor = l.bottoms().size() == 1, has_bias = p.flag("bias_term", false);
  const std::span<const Tensor> blobs = EW_TRY(l.blobs(size_t{learns_factor} + has_bias));
  const Name factor = EW_TRY(lined_up(l, p, "scale", learns_factor ? &blobs.front() : nullptr));
  if (!has_bias) return l.finish("Mul", {l.bottom(), factor});
  const Name offset = EW_TRY(lined_up(l, p, "bias", &blobs.back()));
  return l.finish("Add", {l.add("Mul", {l.bottom(), factor}), offset});
}

Result<void> bias(Layer& l, const Field& p) {
  const std::span<const Tensor> blobs = EW_TRY(l.blobs(2 - l.bottoms().size()));
  const Name offset = EW_TRY(lined_up(l, p, "bias", blobs.empty() ? nullptr : &blobs.front()));
  return l.finish("Add", {l.bottom(), offset});
}

Result<void> eltwise(Layer& l, const Field& p) {
  p.ignore({"stable_prod_grad"});
  const int64_t operation = p.choice("operation", {"PROD", "SUM", "MAX"});
  const std::vector<float> coefficients = p.reals("coeff");
  Names terms = l.bottoms();
  if (!coefficients.empty() && coefficients.size() != terms.size())
    return invalid("the layer has {} coefficients for {} bottoms", coefficients.size(), terms.size());
  if (operation == 2) return l.finish("Max", terms);
  if (operation == 0) {
    for (size_t i = 1; i + 1 < terms.size(); ++i) terms[0] = l.add("Mul", {terms[0], terms[i]});
    return l.finish("Mul", {terms.front(), terms.back()});
  }
  for (size_t i = 0; i < coefficients.size(); ++i) {
    if (coefficients[i] != 1) terms[i] = l.add("Mul", {terms[i], l.number(coefficients[i])});
  }
  return l.finish("Sum", terms);
}

Result<void> relu(Layer& l, const Field& p) {
  const float slope = p.real("negative_slope", 0);
  return slope == 0 ? l.finish("Relu", {l.bottom()})
                    : l.finish("LeakyRelu", {l.bottom()}, {{"alpha", slope}});
}

Result<void> prelu(Layer& l, const Field& p) {
  p.ignore({"channel_shared"});  // the blob's size tells
  const Tensor slopes = EW_TRY(l.blobs(1))[0];
  Shape shape(std::max<int64_t>(l.rank() - 1, 1), 1);
  shape[0] = slopes.elements();
  return l.finish("PRelu", {l.bottom(), l.weight("slope", slopes.reshaped(shape))});
}

Result<void> power(Layer& l, const Field& p) {
  const Names terms = {l.add("Mul", {l.bottom(), l.number(p.real("scale", 1))}),
                       l.number(p.real("shift", 0))};
  const float exponent = p.real("power", 1);
  return exponent == 1 ? l.finish("Add", terms) : l.finish("Pow", {l.add("Add", terms), l.number(exponent)});
}

Result<void> relu6(Layer& l, const Field& /*p*/) {
  return l.finish("Clip", {l.bottom(), l.number(0), l.number(6)});
}
Result<void> elu(Layer& l, const Field& p) {
  return l.finish("Elu", {l.bottom()}, {{"alpha", p.real("alpha", 1)}});
}
Result<void> absolute(Layer& l, const Field& /*p*/) { return l.finish("Abs", {l.bottom()}); }
Result<void> sigmoid(Layer& l, const Field& /*p*/) { return l.finish("Sigmoid", {l.bottom()}); }
Result<void> tangent(Layer& l, const Field& /*p*/) { return l.finish("Tanh", {l.bottom()}); }
Result<void> softplus(Layer& l, const Field& /*p*/) { return l.finish("Softplus", {l.bottom()}); }
Result<void> softmax(Layer& l, const Field& p) {
  return l.finish("Softmax", {l.bottom()}, {{"axis", p.integer("axis", 1)}});
}

Result<void> unchanged(Layer& l, const Field& p) {
  p.ignore({"dropout_ratio"});
  return l.pass_through();
}

Result<void> concat(Layer& l, const Field& p) {
  return l.finish("Concat", l.bottoms(), {{"axis", p.integer("axis", p.integer("concat_dim", 1))}});
}

Result<void> slice(Layer& l, const Field& p) {
  const int64_t axis = EW_TRY(axis_of(l, p, p.integer("slice_dim", 1)));
  l.fixes_batch = axis == 0;
  Shape starts = p.integers("slice_point");
  if (starts.empty()) return l.finish("Split", {l.bottom()}, {{"axis", axis}});
  if (starts.size() + 1 != l.top_count())
    return invalid("{} slice points do not make {} tops", starts.size(), l.top_count());
  const Name ends = l.joined({l.list(starts), l.sizes(axis, axis + 1)});
  starts.insert(starts.begin(), 0);
  return l.finish("Split", {l.bottom(), l.add("Sub", {ends, l.list(starts)})}, {{"axis", axis}});
}

// Replaces the axes [first, last). To Caffe and ONNX alike, 0 keeps a size and -1 is what remains.
Result<void> replace_axes(Layer& l, int64_t first, int64_t last, const Shape& dims) {
  if (first < 0 || first > last || last > l.rank())
    return invalid("the bottom has no axes {} to {}", first, last - 1);
  l.top_rank = l.rank() - (last - first) + std::ssize(dims);
  l.fixes_batch = first == 0 && !dims.empty() && dims[0] > 0;
  Shape leading(first, 0);
  leading.insert(leading.end(), dims.begin(), dims.end());
  const Name shape = l.list(leading);
  return l.finish("Reshape",
                  {l.bottom(), last == l.rank() ? shape : l.joined({shape, l.sizes(last, l.rank())})});
}

Result<void> flatten(Layer& l, const Field& p) {
  const int64_t first = EW_TRY(axis_of(l, p)),
                last = EW_TRY(resolve_axis(p.integer("end_axis", -1), l.rank()));
  return replace_axes(l, first, last + 1, {-1});
}

Result<void> reshape(Layer& l, const Field& p) {
  const int64_t axis = p.integer("axis", 0), count = p.integer("num_axes", -1);
  const int64_t first = axis < 0 ? l.rank() + axis + 1 : axis;
  return replace_axes(l, first, count == -1 ? l.rank() : first + count, p.block("shape").integers("dim"));
}

// Axes that are not named follow in their own order.
Result<void> permute(Layer& l, const Field& p) {
  Axes order = p.integers("order");
  for (int64_t axis = 0; axis < l.rank(); ++axis) {
    if (std::ranges::find(order, axis) == order.end()) order.push_back(axis);
  }
  return l.finish("Transpose", {l.bottom()}, {{"perm", order}});
}

Result<void> shuffle_channel(Layer& l, const Field& p) {
  const int64_t groups = p.integer("group", 1);
  if (l.rank() != 4 || groups < 1)
    return invalid("the layer cannot shuffle {} groups of a bottom with {} axes", groups, l.rank());
  const Name grouped = l.add("Reshape", {l.bottom(), l.joined({l.list({0, groups, -1}), l.sizes(2, 4)})});
  return l.finish("Reshape",
                  {l.add("Transpose", {grouped}, {{"perm", Shape{0, 2, 1, 3, 4}}}), l.sizes(0, 4)});
}

Result<void> crop(Layer& l, const Field& p) {
  const int64_t axis = EW_TRY(axis_of(l, p, 2));
  Shape offsets = p.integers("offset");
  if (offsets.size() <= 1) offsets = Shape(l.rank() - axis, offsets.empty() ? 0 : offsets[0]);
  if (l.rank(1) != l.rank() || std::ssize(offsets) != l.rank() - axis || std::ranges::min(offsets) < 0)
    return invalid("the offsets or the second bottom do not suit {} axes", l.rank());
  offsets.insert(offsets.begin(), axis, 0);
  const Name starts = l.list(offsets), shape = l.joined({l.sizes(0, axis), l.sizes(axis, l.rank(), 1)});
  // Slice would cut a crop short that leaves the bottom, and Reshape then refuses it.
  return l.finish("Reshape", {l.add("Slice", {l.bottom(), starts, l.add("Add", {starts, shape})}), shape});
}

constexpr int64_t kManyBottoms = 1 << 16;

constexpr LayerType kLayerTypes[] = {
    {"AbsVal", "", {1, 1}, absolute},
    {"BNLL", "", {1, 1}, softplus},
    {"BatchNorm", "batch_norm_param", {1, 1}, batch_norm, "with its stored statistics"},
    {"Bias", "bias_param", {1, 2}, bias},
    {"Concat", "concat_param", {1, kManyBottoms}, concat},
    {"Convolution", "convolution_param", {1, 1}, convolution<false>, "1-D and 2-D, with one bottom"},
    {"Crop", "crop_param", {2, 2}, crop},
    {"Deconvolution", "convolution_param", {1, 1}, convolution<true>, "1-D and 2-D, with one bottom"},
    {"DepthwiseConvolution", "convolution_param", {1, 1}, convolution<false>},
    {"Dropout", "dropout_param", {1, 1}, unchanged},
    {"ELU", "elu_param", {1, 1}, elu},
    {"Eltwise", "eltwise_param", {2, kManyBottoms}, eltwise},
    {"Flatten", "flatten_param", {1, 1}, flatten},
    {"InnerProduct", "inner_product_param", {1, 1}, inner_product},
    {"LRN", "lrn_param", {1, 1}, local_response},
    {"PReLU", "prelu_param", {1, 1}, prelu},
    {"Permute", "permute_param", {1, 1}, permute},
    {"Pooling", "pooling_param", {1, 1}, pooling, "MAX and AVE, with one top"},
    {"Power", "power_param", {1, 1}, power},
    {"ReLU", "relu_param", {1, 1}, relu},
    {"ReLU6", "relu6_param", {1, 1}, relu6},
    {"Reshape", "reshape_param", {1, 1}, reshape},
    {"Scale", "scale_param", {1, 2}, scale},
    {"ShuffleChannel", "shuffle_channel_param", {1, 1}, shuffle_channel},
    {"Sigmoid", "sigmoid_param", {1, 1}, sigmoid},
    {"Silence", "", {1, kManyBottoms}, unchanged},
    {"Slice", "slice_param", {1, 1}, slice},
    {"Softmax", "softmax_param", {1, 1}, softmax},
    {"Split", "", {1, 1}, unchanged},
    {"TanH", "tanh_param", {1, 1}, tangent},
};

}  // namespace

std::span<const LayerType> layer_types() { return kLayerTypes; }

}  // namespace edgewise::caffe
