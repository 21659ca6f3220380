#include "analysis/weights.h"

#include "analysis/layer.h"

namespace edgewise::analysis {
namespace {

// The input of a node that reads a stored tensor.
struct Reader {
  const Survey::Node* node;
  size_t slot;
};

// Empty unless the reader has a scale and a zero point for the levels: one of each, or a list along an axis.
std::optional<Tensor> dequantized(const Layer& reader, size_t slot, const Tensor& levels) {
  const std::string& op = reader.node().op;
  const bool is_operator =
      reader.role(slot) == "weight" && (op.starts_with("QLinear") || op.ends_with(".QGemm"));
  if (!is_operator && !is_dequantize(reader.node())) return std::nullopt;
  const Numbers scales = reader.setting("", slot + 1, {}).value_or(Numbers());
  const Numbers zeros = reader.setting("", slot + 2, {0}).value_or(Numbers());
  if (scales.empty() || (zeros.size() != 1 && zeros.size() != scales.size())) return std::nullopt;
  const TensorType& type = levels.type();
  int64_t inner = type.elements();
  if (scales.size() > 1) {
    const auto rank = static_cast<double>(type.rank());
    const double given =
        is_operator ? reader.channel_axis(slot).value_or(type.rank()) : reader.number("axis", 1);
    if (!(given >= -rank && given < rank)) return std::nullopt;
    const auto axis = static_cast<int64_t>(given < 0 ? given + rank : given);
    if (type.shape[axis] != std::ssize(scales)) return std::nullopt;
    inner = type.extent(axis + 1, type.rank());
  }
  Tensor real = levels.converted(DType::kFloat32);
  const std::span<float> values = real.values<float>();
  for (size_t start = 0; start < values.size(); start += inner) {
    const size_t channel = start / inner % scales.size();
    const double scale = scales[channel], zero = zeros[channel % zeros.size()];
    for (float& x : values.subspan(start, inner)) x = static_cast<float>((x - zero) * scale);
  }
  return real;
}

bool keeps_layout(const Survey::Node& node) {
  return node.op == "Cast" || is_dequantize(node) || is_quantize(node);
}

class WeightFinder {
 public:
  explicit WeightFinder(const Survey& survey) : survey_(survey), is_seen_(survey.values.size()) {}

  std::vector<Weight> find() {
    for (size_t index = 0; index < survey_.nodes.size(); ++index) {
      const Survey::Node& node = survey_.nodes[index];
      for (size_t slot = 0; slot < node.inputs.size() && !node.is_static; ++slot) trace(index, slot);
    }
    return std::move(weights_);
  }

 private:
  // Goes back from a node's input, through whatever prepares it, to the tensors that are stored.
  void trace(size_t index, size_t slot) {
    const Layer user(survey_, survey_.nodes[index]);
    std::vector<std::pair<Reader, bool>> pending = {{{&user.node(), slot}, true}};
    while (!pending.empty()) {
      const auto [reader, is_in_place] = pending.back();
      pending.pop_back();
      const std::optional<size_t> id = reader.node->inputs[reader.slot].value;
      if (!id || is_seen_[*id] || !survey_.values[*id].is_static) continue;
      if (Layer(survey_, *reader.node).role(reader.slot).empty()) continue;
      is_seen_[*id] = true;
      if (const Survey::Value& value = survey_.values[*id]; value.is_stored) {
        const bool is_as_used = is_in_place && value.shape == user.input(slot)->shape;
        add({*id, index, user.role(slot)}, reader, is_as_used ? user.channel_axis(slot) : std::nullopt);
      } else if (value.producer) {
        const Survey::Node& maker = survey_.nodes[*value.producer];
        for (size_t i = maker.inputs.size(); i-- > 0;)
          pending.push_back({{&maker, i}, is_in_place && keeps_layout(maker)});
      }
    }
  }

  void add(Weight weight, const Reader& reader, std::optional<int64_t> channel_axis) {
    const Survey::Value& value = survey_.values[weight.value];
    const bool has_role = weight.role != "constant";
    const bool holds_indices =
        value.dtype == "int64" || (value.dtype == "int32" && !has_role && !is_dequantize(*reader.node));
    if (holds_indices || value.dtype == "bool" || value.dtype == "string") return;
    weight.is_parameter = has_role || value.elements() != 1;
    if (value.constant) {
      const std::optional<Tensor> real =
          is_integer(value.constant->dtype())
              ? dequantized({survey_, *reader.node}, reader.slot, *value.constant)
              : std::nullopt;
      weight.is_dequantized = real.has_value();
      weight.statistics = summarize(real ? *real : value.constant->converted(DType::kFloat32), channel_axis);
    }
    weights_.push_back(std::move(weight));
  }

  const Survey& survey_;
  std::vector<bool> is_seen_;
  std::vector<Weight> weights_;
};

}  // namespace

std::vector<Weight> find_weights(const Survey& survey) { return WeightFinder(survey).find(); }

}  // namespace edgewise::analysis
