#include "compiler/analysis/weights.h"

#include "compiler/analysis/layer.h"

namespace edgewise::analysis {
namespace {

// The input of a node that reads a stored tensor.
struct Reader {
  const ModelInfo::Node* node;
  size_t slot;
};

// Maps an element to its scale: blocks of `block` along one axis, shared across other axes if `is_shared`.
struct ScaleLayout {
  int64_t size = 1, inner = 1, block = 1;
  bool is_shared = true;

  int64_t index_of(int64_t element) const {
    const int64_t along = element / inner % size / block;
    if (is_shared) return along;
    return (element / inner / size * divide_up(size, block) + along) * inner + element % inner;
  }
};

std::optional<ScaleLayout> scale_layout(const Layer& reader, size_t slot, const TensorType& type,
                                        int64_t scales) {
  if (scales == 1) return ScaleLayout{.inner = type.elements()};
  const auto rank = static_cast<double>(type.rank());
  const double given = is_dequantize(reader.node())
                           ? reader.number("axis", 1)
                           : static_cast<double>(reader.channels(slot).value_or(Channels{type.rank()}).axis);
  const double block = std::min(reader.number("block_size", 0), static_cast<double>(kMaxElements));
  if (!(given >= -rank && given < rank && block >= 0) || type.elements() == 0) return std::nullopt;
  const auto axis = static_cast<int64_t>(given < 0 ? given + rank : given);
  const ScaleLayout layout{type.shape[axis], type.extent(axis + 1, type.rank()),
                           static_cast<int64_t>(std::max(block, 1.0)), block == 0};
  return layout.index_of(type.elements() - 1) + 1 == scales ? std::optional(layout) : std::nullopt;
}

// Empty unless the reader has scales and zero points that fit the quantized tensor.
std::optional<Tensor> dequantized(const Layer& reader, size_t slot, const Tensor& quantized) {
  const std::string& op = reader.node().op;
  const bool is_operator =
      reader.role(slot) == "weight" && (op.starts_with("QLinear") || op.ends_with(".QGemm"));
  if (!is_operator && !is_dequantize(reader.node())) return std::nullopt;
  const Doubles scales = reader.setting("", slot + 1, {}).value_or(Doubles());
  const Doubles zeros = reader.setting("", slot + 2, {0}).value_or(Doubles());
  if (scales.empty() || (zeros.size() != 1 && zeros.size() != scales.size())) return std::nullopt;
  const std::optional<ScaleLayout> layout = scale_layout(reader, slot, quantized.type(), std::ssize(scales));
  if (!layout) return std::nullopt;
  Tensor real = quantized.converted(DType::kFloat32);
  const std::span<float> values = real.values<float>();
  const int64_t run = layout->is_shared ? layout->inner : 1;
  for (int64_t start = 0; start < std::ssize(values); start += run) {
    const int64_t index = layout->index_of(start);
    const double scale = scales[index], zero = zeros[index % zeros.size()];
    for (float& x : values.subspan(start, run)) x = static_cast<float>((x - zero) * scale);
  }
  return real;
}

// The axis of a node's first input that becomes `axis` of its output, where it only converts or moves
// elements.
std::optional<int64_t> axis_before(const Layer& producer, int64_t axis) {
  if (!producer.shape() || !producer.output_shape() || axis >= std::ssize(*producer.output_shape()))
    return std::nullopt;
  const Shape &from = *producer.shape(), &to = *producer.output_shape();
  const ModelInfo::Node& node = producer.node();
  const auto is_it = [&](int64_t candidate) {
    if (node.op == "Transpose") {
      const Doubles order = producer.numbers("perm");
      if (order.empty()) return candidate == std::ssize(from) - 1 - axis;
      return axis < std::ssize(order) && order[axis] == static_cast<double>(candidate);
    }
    const bool keeps_order = node.op == "Cast" || node.op == "CastLike" || node.op == "Reshape" ||
                             node.op == "Flatten" || node.op == "Squeeze" || node.op == "Unsqueeze" ||
                             is_dequantize(node) || is_quantize(node);
    return keeps_order && product(std::span(from).first(candidate)) == product(std::span(to).first(axis));
  };
  for (int64_t candidate = 0; candidate < std::ssize(from); ++candidate) {
    if (from[candidate] == to[axis] && is_it(candidate)) return candidate;
  }
  return std::nullopt;
}

std::optional<Channels> channels_before(const Layer& producer, const Channels& channels) {
  const std::optional<int64_t> axis = axis_before(producer, channels.axis);
  const std::optional<int64_t> group_axis =
      channels.groups > 1 ? axis_before(producer, channels.group_axis) : axis;
  if (!axis || !group_axis || (channels.groups > 1 && axis == group_axis)) return std::nullopt;
  return Channels{*axis, channels.groups, *group_axis};
}

// The number of weights in a layer that packs them: inputs times outputs.
std::optional<int64_t> packed_elements(const Layer& reader) {
  const Shape* packed = reader.weight_shape();
  if (!reader.terms() || !packed || packed->empty()) return std::nullopt;
  return saturating_multiply(*reader.terms(), packed->front());
}

class WeightFinder {
 public:
  explicit WeightFinder(const ModelInfo& info) : info_(info), is_seen_(info.values.size()) {}

  std::vector<Weight> find() {
    for (size_t index = 0; index < info_.nodes.size(); ++index) {
      const ModelInfo::Node& node = info_.nodes[index];
      for (size_t slot = 0; slot < node.inputs.size() && !node.is_static; ++slot) trace(index, slot);
    }
    return std::move(weights_);
  }

 private:
  // Goes back from a node's input, through whatever prepares it, to the tensors that are stored.
  void trace(size_t index, size_t slot) {
    const Layer user(info_, info_.nodes[index]);
    std::vector<std::pair<Reader, std::optional<Channels>>> pending = {
        {{&user.node(), slot}, user.channels(slot)}};
    while (!pending.empty()) {
      const auto [reader, channels] = pending.back();
      pending.pop_back();
      const std::optional<size_t> id = reader.node->inputs[reader.slot].value;
      if (!id || is_seen_[*id] || !info_.values[*id].is_static) continue;
      if (Layer(info_, *reader.node).role(reader.slot).empty()) continue;
      is_seen_[*id] = true;
      if (const ModelInfo::Value& value = info_.values[*id]; value.is_stored) {
        add({*id, index, user.role(slot)}, reader, channels);
      } else if (value.producer) {
        const ModelInfo::Node& producer = info_.nodes[*value.producer];
        for (size_t i = producer.inputs.size(); i-- > 0;)
          pending.push_back(
              {{&producer, i},
               channels && i == 0 ? channels_before({info_, producer}, *channels) : std::nullopt});
      }
    }
  }

  void add(Weight weight, const Reader& reader, const std::optional<Channels>& channels) {
    const ModelInfo::Value& value = info_.values[weight.value];
    const bool has_role = weight.role != "constant";
    const bool holds_indices =
        value.dtype == "int64" || (value.dtype == "int32" && !has_role && !is_dequantize(*reader.node));
    if (holds_indices || value.dtype == "bool" || value.dtype == "string") return;
    weight.is_parameter = has_role || value.elements() != 1;
    const bool is_packed = packs_weights(*reader.node) && weight.role == "weight";
    weight.elements = is_packed ? packed_elements({info_, *reader.node}) : value.elements();
    if (value.constant && !is_packed) {
      const std::optional<Tensor> real =
          is_integer(value.constant->dtype())
              ? dequantized({info_, *reader.node}, reader.slot, *value.constant)
              : std::nullopt;
      weight.is_dequantized = real.has_value();
      weight.statistics = summarize(real ? *real : *value.constant, channels);
    }
    weights_.push_back(std::move(weight));
  }

  const ModelInfo& info_;
  std::vector<bool> is_seen_;
  std::vector<Weight> weights_;
};

}  // namespace

std::vector<Weight> find_weights(const ModelInfo& info) { return WeightFinder(info).find(); }

}  // namespace edgewise::analysis
