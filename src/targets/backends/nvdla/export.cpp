#include "targets/backends/nvdla/export.h"

#include "base/text.h"
#include "compiler/graph/copier.h"
#include "compiler/graph/passes.h"
#include "engine/ops/all.h"
#include "targets/backends/nvdla/limits.h"
#include "targets/backends/nvdla/scales.h"

namespace edgewise::nvdla {
namespace {

using Bound = ScaledLayer::Bound;

std::string window_text(const ops::Window& window) {
  const ops::WindowAxis &rows = window.rows, &columns = window.columns;
  return fmt::format("kernel_h: {} kernel_w: {} stride_h: {} stride_w: {} pad_h: {} pad_w: {}", rows.size,
                     columns.size, rows.stride, columns.stride, rows.pad_before, columns.pad_before);
}

std::string convolution_text(int64_t outputs, const ops::ConvGeometry& geometry) {
  return fmt::format("convolution_param {{ num_output: {} group: {} {} dilation: {} }}", outputs,
                     geometry.groups, window_text(geometry.window), geometry.window.rows.dilation);
}

template <class Kind>
bool has_node(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) { return node.op.is<Kind>(); });
}

class Exporter {
 public:
  Exporter(const Graph& graph, const Normalization& normalization, std::string_view config)
      : graph_(graph), normalization_(normalization), config_(config), layer_of_(graph.value_count()) {}

  Result<Export> run() {
    EW_TRY(add_input());
    for (const Node& node : graph_.nodes()) {
      node_ = &node;
      const size_t layer = EW_TRY(translate(node).within("node '{}'", node.name));
      layer_of_[node.outputs[0]] = layer;
    }
    const size_t last = EW_TRY(layer_for(graph_.outputs()[0].value));
    if (last <= kNormalizer) return unsupported("it has no layer");
    Export exported{.omits_softmax = omits_softmax_};
    if (is_quantized_) {
      EW_TRY(assign_scales(layers_));
      exported.output_scale = *layers_[last].scale;
    } else if (config_ != "nv_full") {
      return unsupported("{} has only int8", config_).hint("use an int8 recipe, with --target nvdla");
    }
    fold_normalizer();
    if (is_quantized_) exported.table = calibration_table(layers_);
    exported.network = caffe::write_network({layers_.begin(), layers_.end()});
    return exported;
  }

 private:
  static constexpr size_t kNormalizer = 1;

  // The normalisation is a convolution, since no other layer can read the image.
  Result<void> add_input() {
    if (graph_.inputs().size() != 1 || graph_.outputs().size() != 1)
      return unsupported("NVDLA's runtime binds one input and one output")
          .hint("choose the output with --outputs");
    image_ = EW_TRY(ImageInput::of(graph_.input_ports()[0]));
    if (image_.batch != 1) return unsupported("NVDLA's runtime takes one image at a time");
    const int64_t channels = image_.channels;
    layers_.push_back({{"data",
                        "Input",
                        {},
                        fmt::format("input_param {{ shape {{ dim: 1 dim: {} dim: {} dim: {} }} }}", channels,
                                    image_.height, image_.width)},
                       "",
                       {},
                       255 / kInt8Max});
    std::vector<float> weights(channels * channels), bias(channels);
    for (int64_t c = 0; c < channels; ++c) {
      const float deviation = normalization_.deviation[c];
      weights[c * channels + (normalization_.bgr ? c : channels - 1 - c)] =
          1 / (normalization_.divisor * deviation);
      bias[c] = -normalization_.mean[c] / deviation;
    }
    layers_.push_back({{"normalize",
                        "Convolution",
                        {"data"},
                        convolution_text(channels, {}),
                        {Tensor::of({channels, channels, 1, 1}, weights), Tensor::list(bias)}},
                       graph_.inputs()[0].name,
                       {0}});
    layer_of_[graph_.inputs()[0].value] = kNormalizer;
    return {};
  }

  Result<size_t> layer_for(ValueId value) const {
    if (layer_of_[value]) return *layer_of_[value];
    return unsupported("NVDLA takes a constant only as weights, or as a value for each channel");
  }

  Result<Tensor> floats_of(ValueId value) const {
    if (const Tensor* constant = graph_.constant(value)) return constant->converted(DType::kFloat32);
    return unsupported("its weights are computed, and NVDLA's are constants");
  }

  size_t add(const std::string& type, std::vector<size_t> inputs, std::string parameters = "",
             std::vector<Tensor> blobs = {}) {
    ScaledLayer layer{{fmt::format("{}{}", lower_case(type), ++counts_[type]),
                       type,
                       {},
                       std::move(parameters),
                       std::move(blobs)},
                      node_->name,
                      std::move(inputs)};
    for (const size_t input : layer.inputs) layer.bottoms.push_back(layers_[input].name);
    if (type == "ReLU" || type == "Pooling" || type == "Concat") layer.bound = Bound::kInput;
    const Shape& shape = graph_.shape(node_->outputs[0]);
    layer.is_spatial = shape.size() == 4 ? shape[2] * shape[3] > 1
                                         : type != "InnerProduct" && layers_[layer.inputs[0]].is_spatial;
    layers_.push_back(std::move(layer));
    return layers_.size() - 1;
  }

  Result<size_t> clamped(size_t layer, const ops::Clamp& clamp) {
    if (clamp.is_open()) return layer;
    if (clamp == ops::Clamp{.low = 0}) return add("ReLU", {layer});
    return unsupported("it clamps to {:g} and {:g}, and NVDLA has only a plain ReLU", clamp.low, clamp.high);
  }

  Result<size_t> translate(const Node& node) {
    const Op& op = node.op;
    if (const auto* binary = op.as<ops::Binary>()) return clamped(EW_TRY(translate(*binary)), binary->clamp);
    const size_t input = EW_TRY(layer_for(node.inputs[0]));
    if (op.is<ops::Quantize>()) return take_scale(input);
    if (op.is<ops::Dequantize>() || (op.is<ops::Cast>() && is_float(op.as<ops::Cast>()->to))) return input;
    const Shape &from = graph_.shape(node.inputs[0]), &to = graph_.shape(node.outputs[0]);
    if (input == kNormalizer && image_.channels_last && !is_transposed_) {
      is_transposed_ = (op.is<ops::Transpose>() && op.as<ops::Transpose>()->order == Axes{0, 3, 1, 2}) ||
                       (op.is<ops::Reshape>() && to == Shape{1, 1, image_.height, image_.width});
      if (is_transposed_) return input;
      return unsupported("it works on channels last, and NVDLA on channels first");
    }
    // Caffe's dense layers flatten their input, and its vectors are images of one pixel.
    const bool is_vector =
        from.size() >= 2 && graph_.type(node.inputs[0]).elements() == from[1] && !is_flat(node.inputs[0]);
    if (op.is<ops::Reshape>() && to.size() == 2 && to[0] == 1) return input;
    if (op.is<ops::Reshape>() && is_vector && to == Shape{1, from[1], 1, 1}) return input;
    if (const auto* conv = op.as<ops::Conv>()) return clamped(EW_TRY(translate(*conv, input)), conv->clamp);
    if (const auto* unary = op.as<ops::Unary>()) return translate(*unary, input);
    if (op.is<ops::Softmax>() && !op.as<ops::Softmax>()->logarithm && from.size() == 2 && is_vector)
      return leave_out_softmax(input);
    if (const auto* pool = op.as<ops::Pool>()) return translate(*pool, input, from, to);
    if (const auto* deconv = op.as<ops::ConvTranspose>()) return translate(*deconv, input, to[1]);
    if (const auto* reduce = op.as<ops::Reduce>();
        reduce && from.size() == 4 && reduce->axes == Axes{2, 3} &&
        (reduce->kind == ops::ReduceKind::kMean || reduce->kind == ops::ReduceKind::kMax)) {
      const ops::PoolKind kind =
          reduce->kind == ops::ReduceKind::kMax ? ops::PoolKind::kMax : ops::PoolKind::kAverage;
      return translate(ops::Pool{kind, {{{from[2]}, {from[3]}}}}, input, from, to);
    }
    if (op.is<ops::Concat>() && op.as<ops::Concat>()->axis == 1) return concatenate();
    return unsupported("NVDLA has no {} of this kind", op.name());
  }

  // Whether the value is a feature map that the graph has flattened, and that is still spatial in Caffe.
  bool is_flat(ValueId value) const {
    const Shape& shape = graph_.shape(value);
    return layer_of_[value] && shape.size() == 2 && layers_[*layer_of_[value]].is_spatial;
  }

  Result<std::vector<size_t>> unflattened_inputs() const {
    std::vector<size_t> layers;
    for (const ValueId input : node_->inputs) {
      if (is_flat(input)) return unsupported("on NVDLA, only a dense layer can read a flattened image");
      layers.push_back(EW_TRY(layer_for(input)));
    }
    return layers;
  }

  // The runtime gives a Softmax to a thread that looks for work twice a second, and times the wait.
  Result<size_t> leave_out_softmax(size_t input) {
    ValueId output = graph_.outputs()[0].value;
    for (const Node* last = graph_.producer(output); last && last->op.is<ops::Cast>();
         last = graph_.producer(output))
      output = last->inputs[0];
    if (output != node_->outputs[0]) return unsupported("on NVDLA, a Softmax can only be the last node");
    omits_softmax_ = true;
    return input;
  }

  Result<size_t> concatenate() {
    for (const ValueId input : std::span(node_->inputs).first(node_->inputs.size() - 1))
      EW_TRY(check_concatenated(graph_.shape(input)[1], is_quantized_, config_));
    return add("Concat", EW_TRY(unflattened_inputs()));
  }

  Result<size_t> take_scale(size_t layer) {
    const Tensor *scale = graph_.constant(node_->inputs[1]), *zero = graph_.constant(node_->inputs[2]);
    if (!scale || !zero || scale->elements() != 1 || zero->dtype() != DType::kInt8 ||
        zero->to_vector<int>()[0] != 0)
      return unsupported("NVDLA's activations are int8, with one scale and no zero point")
          .hint("quantize the float model with --target nvdla");
    if (!layers_[layer].scale) layers_[layer].scale = scale->to_vector<float>()[0];
    return layer;
  }

  Result<size_t> translate(const ops::Conv& conv, size_t input) {
    std::vector<Tensor> blobs = {EW_TRY(floats_of(node_->inputs[ops::Conv::kWeights]))};
    blobs.push_back(EW_TRY(floats_of(node_->inputs[ops::Conv::kBias])));
    const Shape shape = blobs[0].shape();
    if (shape.size() == 2) {
      if (graph_.shape(node_->inputs[0]).size() != 2)
        return unsupported("NVDLA's dense layers take one vector");
      EW_TRY(check_dense(shape[1], config_));
      return add("InnerProduct", {input}, fmt::format("inner_product_param {{ num_output: {} }}", shape[0]),
                 blobs);
    }
    EW_TRY(check_convolution(conv.geometry.window));
    if (input == kNormalizer) first_ = conv.geometry;
    return add("Convolution", {input}, convolution_text(shape[0], conv.geometry), blobs);
  }

  Result<size_t> translate(const ops::ConvTranspose& deconv, size_t input, int64_t outputs) {
    EW_TRY(check_deconvolution(deconv.geometry.window, deconv.geometry.groups,
                               deconv.extra_rows + deconv.extra_columns > 0));
    std::vector<Tensor> blobs = {EW_TRY(floats_of(node_->inputs[1]))};
    blobs.push_back(EW_TRY(floats_of(node_->inputs[2])));
    return add("Deconvolution", {input}, convolution_text(outputs, deconv.geometry), blobs);
  }

  // NVDLA's pooled sizes round up, and the compiler reads `torch_pooling` too late to change them. A
  // convolution cuts off the row or column that is then too many.
  Result<size_t> translate(const ops::Pool& pool, size_t input, const Shape& from, const Shape& to) {
    EW_TRY(check_pooling(pool, from, to));
    const ops::Window& window = pool.geometry.window;
    const char* kind = pool.kind == ops::PoolKind::kMax ? "MAX" : "AVE";
    const size_t pooled =
        add("Pooling", {input}, fmt::format("pooling_param {{ pool: {} {} }}", kind, window_text(window)));
    const ops::Window cut{{pooled_size(window.rows, from[2]) - to[2] + 1},
                          {pooled_size(window.columns, from[3]) - to[3] + 1}};
    if (cut.rows.size < 1 || cut.columns.size < 1)
      return unsupported("its size is not rounded as NVDLA's is");
    if (cut.area() == 1) return pooled;
    const int64_t channels = to[1];
    Tensor identity({DType::kFloat32, {channels, channels, cut.rows.size, cut.columns.size}});
    for (int64_t c = 0; c < channels; ++c) identity.values<float>()[(c * channels + c) * cut.area()] = 1;
    const size_t last = add("Convolution", {pooled}, convolution_text(channels, {cut}),
                            {identity, Tensor({DType::kFloat32, {channels}})});
    layers_[last].bound = Bound::kInput;
    return last;
  }

  Result<size_t> translate(const ops::Unary& unary, size_t input) {
    if (unary.kind == ops::UnaryKind::kClamp) return clamped(input, {unary.alpha, unary.beta});
    if (unary.kind == ops::UnaryKind::kSigmoid) return add("Sigmoid", {input});
    if (unary.kind == ops::UnaryKind::kTanh) return add("TanH", {input});
    return unsupported("NVDLA has no {}", name_of(unary.kind));
  }

  Result<size_t> translate(const ops::Binary& binary) {
    const bool is_sum = binary.kind == ops::BinaryKind::kAdd;
    if (!is_sum && binary.kind != ops::BinaryKind::kMul)
      return unsupported("NVDLA has no {}", name_of(binary.kind));
    const size_t side = graph_.constant(node_->inputs[0]) ? 1 : 0;
    const ValueId own = node_->inputs[side], other = node_->inputs[1 - side];
    const Shape& shape = graph_.shape(own);
    if (!graph_.constant(other)) {
      if (shape != graph_.shape(other))
        return unsupported("NVDLA does not broadcast one tensor over another");
      const size_t layer = add("Eltwise", EW_TRY(unflattened_inputs()),
                               fmt::format("eltwise_param {{ operation: {} }}", is_sum ? "SUM" : "PROD"));
      layers_[layer].bound = is_sum ? Bound::kSum : Bound::kProduct;
      return layer;
    }
    Shape spread = graph_.shape(other);
    if (spread.size() < shape.size()) spread.insert(spread.begin(), shape.size() - spread.size(), 1);
    std::vector<float> values = EW_TRY(floats_of(other)).to_vector<float>();
    if (shape != graph_.shape(node_->outputs[0]) || shape.size() < 2 || std::ssize(values) != spread[1] ||
        is_flat(own) || (image_.channels_last && !is_transposed_))
      return unsupported("NVDLA takes a constant only as weights, or as a value for each channel");
    values.resize(shape[1], values[0]);
    const Tensor given = Tensor::list(values),
                 neutral = Tensor::list(std::vector<float>(shape[1], is_sum ? 1 : 0));
    return add("Scale", {EW_TRY(layer_for(own))}, "scale_param { bias_term: true }",
               {is_sum ? neutral : given, is_sum ? given : neutral});
  }

  // Folds the normalisation into the first convolution, unless that pads: its zeros stand for the mean, and
  // not for black.
  void fold_normalizer() {
    const auto reads_it = [](const ScaledLayer& layer) {
      return std::ranges::count(layer.inputs, kNormalizer) > 0;
    };
    const std::vector<float> mixing = layers_[kNormalizer].blobs[0].to_vector<float>(),
                             shift = layers_[kNormalizer].blobs[1].to_vector<float>();
    const bool shifts = std::ranges::any_of(shift, [](float value) { return value != 0; });
    if (!first_ || first_->groups > 1 || (shifts && first_->window.is_padded()) ||
        std::ranges::count_if(layers_, reads_it) > 1)
      return;
    ScaledLayer& first = *std::ranges::find_if(layers_, reads_it);
    const std::vector<float> old = first.blobs[0].to_vector<float>();
    std::vector<float> weights(old.size()), bias = first.blobs[1].to_vector<float>();
    const int64_t channels = image_.channels, taps = first_->window.area();
    for (int64_t i = 0; i < std::ssize(old); ++i) {
      const int64_t channel = i / taps % channels;
      bias[i / taps / channels] += old[i] * shift[channel];
      for (int64_t pixel = 0; pixel < channels; ++pixel)
        weights[i + (pixel - channel) * taps] += old[i] * mixing[channel * channels + pixel];
    }
    first.blobs = {Tensor::of(first.blobs[0].shape(), weights), Tensor::list(bias)};
    first.bottoms = {layers_[0].name};
    layers_.erase(layers_.begin() + kNormalizer);
  }

  const Graph& graph_;
  Normalization normalization_;
  std::string_view config_;
  ImageInput image_;
  std::vector<ScaledLayer> layers_;
  std::vector<std::optional<size_t>> layer_of_;  // for each value
  std::map<std::string, int> counts_;            // by type
  const Node* node_ = nullptr;
  std::optional<ops::ConvGeometry> first_;  // of a convolution that reads the normalizer
  bool is_quantized_ = has_node<ops::Quantize>(graph_), is_transposed_ = false, omits_softmax_ = false;
};

}  // namespace

Result<Export> export_network(const Graph& graph, const Normalization& normalization,
                              std::string_view config) {
  if (has_node<ops::Dequantize>(graph) && !has_node<ops::Quantize>(graph))
    return unsupported("only its weights are quantized, and NVDLA has no such layers")
        .hint("use fp16 or an int8 recipe");
  const Graph plain =
      EW_TRY(pruned(EW_TRY(dequantize_constants(EW_TRY(simplify(EW_TRY(widen_fp16(graph))))))));
  return Exporter(plain, normalization, config).run();
}

}  // namespace edgewise::nvdla
