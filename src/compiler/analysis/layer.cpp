#include "compiler/analysis/layer.h"

#include <algorithm>
#include <array>

namespace edgewise::analysis {
namespace {

enum class Family { kOther, kConvolution, kMatrixProduct };

struct Traits {
  std::string_view op;
  std::array<std::string_view, 9> roles;  // by input
  Family family = Family::kOther;
};

constexpr std::string_view kAny = "constant", kWeight = "weight", kBias = "bias";

// Every input of an operator that is not here is kAny.
constexpr Traits kTraits[] = {
    {"Conv", {kAny, kWeight, kBias}, Family::kConvolution},
    {"ConvInteger", {kAny, kWeight}, Family::kConvolution},
    {"QLinearConv", {kAny, "", "", kWeight, "", "", "", "", kBias}, Family::kConvolution},
    {"com.microsoft.FusedConv", {kAny, kWeight, kBias, kAny}, Family::kConvolution},
    {"Gemm", {kAny, kWeight, kBias}, Family::kMatrixProduct},
    {"MatMul", {kAny, kWeight}, Family::kMatrixProduct},
    {"MatMulInteger", {kAny, kWeight}, Family::kMatrixProduct},
    {"QLinearMatMul", {kAny, "", "", kWeight}, Family::kMatrixProduct},
    {"com.microsoft.QGemm", {kAny, "", "", kWeight, "", "", kBias}, Family::kMatrixProduct},
    {"com.microsoft.MatMulNBits", {kAny, kWeight, "", "", "", kBias}},
    {"ConvTranspose", {kAny, kWeight, kBias}},
    {"GRU", {kAny, kWeight, kWeight, kBias}},
    {"LSTM", {kAny, kWeight, kWeight, kBias, "", "", "", kWeight}},
    {"RNN", {kAny, kWeight, kWeight, kBias}},
    {"PRelu", {kAny, kWeight}},
    {"BatchNormalization", {kAny, "scale", kBias, "mean", "variance"}},
    {"GroupNormalization", {kAny, "scale", kBias}},
    {"InstanceNormalization", {kAny, "scale", kBias}},
    {"LayerNormalization", {kAny, "scale", kBias}},
    {"RMSNormalization", {kAny, "scale"}},
    {"DequantizeLinear", {kAny}},
    {"QuantizeLinear", {kAny}},
    {"com.microsoft.DequantizeLinear", {kAny}},
    {"com.microsoft.QuantizeLinear", {kAny}},
    {"CastLike", {kAny}},
    {"Clip", {kAny}},
    {"NonMaxSuppression", {kAny, kAny}},
    {"Resize", {kAny}},
    {"Upsample", {kAny}},
    {"OneHot"},
    {"Range"},
    {"Shape"},
    {"Size"},
};

const Traits* traits_of(const ModelInfo::Node& node) {
  const auto* found = std::ranges::find_if(kTraits, [&](const Traits& row) { return row.op == node.op; });
  return found == std::end(kTraits) ? nullptr : found;
}

Family family_of(const ModelInfo::Node& node) {
  return traits_of(node) ? traits_of(node)->family : Family::kOther;
}

}  // namespace

const Tensor* Layer::constant(size_t slot) const {
  return input(slot) && input(slot)->constant ? &*input(slot)->constant : nullptr;
}

Doubles Layer::numbers(std::string_view attribute, const Doubles& fallback) const {
  const auto found = node_.attributes.find(attribute);
  return found == node_.attributes.end() || found->second.numbers.empty() ? fallback : found->second.numbers;
}

double Layer::number(std::string_view attribute, double fallback) const {
  return numbers(attribute, {fallback})[0];
}

std::string Layer::text(std::string_view attribute, std::string_view fallback) const {
  const auto found = node_.attributes.find(attribute);
  return found != node_.attributes.end() && found->second.text ? *found->second.text : std::string(fallback);
}

double Layer::axis() const {
  const std::string& op = node_.op;
  if (op.starts_with("Gather") || op.starts_with("Scatter") || op.starts_with("Arg") || op == "Split")
    return number("axis", 0);
  const bool is_last =
      op == "TopK" || op.ends_with("Normalization") || (op.ends_with("max") && opset() >= 13);
  return number("axis", is_last ? -1 : 1);
}

std::optional<Doubles> Layer::setting(std::string_view attribute, size_t slot,
                                      const Doubles& fallback) const {
  if (!input(slot)) return numbers(attribute, fallback);
  return constant(slot) ? std::optional(constant(slot)->to_vector<double>()) : std::nullopt;
}

std::string_view Layer::role(size_t slot) const {
  const Traits* traits = traits_of(node_);
  return !traits ? kAny : slot < traits->roles.size() ? traits->roles[slot] : "";
}

std::optional<size_t> Layer::weight_slot() const {
  const Traits* traits = traits_of(node_);
  for (size_t slot = 0; traits && slot < traits->roles.size(); ++slot) {
    if (traits->roles[slot] == kWeight) return slot;
  }
  return std::nullopt;
}

const Shape* Layer::weight_shape() const { return weight_slot() ? shape(*weight_slot()) : nullptr; }

std::optional<Channels> Layer::channels(size_t slot) const {
  const int64_t rank = shape(slot) ? std::ssize(*shape(slot)) : 0;
  if (role(slot) == "scale" && rank == 1) return Channels{0};
  if (role(slot) != kWeight || rank < 2) return std::nullopt;
  if (is_convolution()) return Channels{0};
  if (family_of(node_) == Family::kMatrixProduct) return Channels{number("transB", 0) != 0 ? 0 : rank - 1};
  if (node_.op != "ConvTranspose") return std::nullopt;
  // Its weights are [inputs, outputs of one group, ...].
  const double groups = number("group", 1), inputs = static_cast<double>((*shape(slot))[0]);
  if (!(groups >= 1 && groups <= inputs) || (*shape(slot))[0] % static_cast<int64_t>(groups) != 0)
    return std::nullopt;
  return Channels{.axis = 1, .groups = static_cast<int64_t>(groups), .group_axis = 0};
}

bool Layer::is_convolution() const { return family_of(node_) == Family::kConvolution; }

std::optional<Doubles> Layer::kernel() const {
  if (const Shape* weights = weight_shape(); weights && weights->size() > 2)
    return Doubles(weights->begin() + 2, weights->end());
  const Doubles sizes = numbers("kernel_shape");
  return sizes.empty() ? std::nullopt : std::optional(sizes);
}

std::string_view Layer::convolution_class() const {
  const Doubles sizes = kernel().value_or(Doubles()), dilations = numbers("dilations");
  for (size_t i = 0; i < dilations.size(); ++i) {
    if (dilations[i] > 1 && (i >= sizes.size() || sizes[i] > 1)) return "dilated";
  }
  if (const Shape* weights = weight_shape(); number("group", 1) > 1)
    return weights && weights->size() > 1 && (*weights)[1] == 1 ? "depthwise" : "grouped";
  if (sizes == Doubles{3, 3}) return "3x3";
  return !sizes.empty() && sizes == Doubles(sizes.size(), 1) ? "1x1" : "other";
}

std::optional<int64_t> Layer::terms() const {
  if (packs_weights(node_))
    return shape() && !shape()->empty() ? std::optional(shape()->back()) : std::nullopt;
  const Shape* weights = weight_shape();
  if (family_of(node_) == Family::kOther || !weights || weights->empty()) return std::nullopt;
  if (is_convolution()) return product(std::span(*weights).subspan(1));
  return weights->size() == 1 || number("transB", 0) != 0 ? weights->back() : (*weights)[weights->size() - 2];
}

std::optional<int64_t> Layer::macs() const {
  const Shape* weights = weight_shape();
  if (node_.op == "ConvTranspose" && shape() && weights && !weights->empty())
    return saturating_multiply(product(*shape()), product(std::span(*weights).subspan(1)));
  if (!terms() || !output_shape()) return std::nullopt;
  return saturating_multiply(*terms(), product(*output_shape()));
}

std::optional<int64_t> Layer::accumulator_figure() const {
  if (!is_convolution() || !shape() || shape()->size() < 2 || !output_shape()) return std::nullopt;
  return saturating_multiply((*shape())[1], product(*output_shape()));
}

}  // namespace edgewise::analysis
