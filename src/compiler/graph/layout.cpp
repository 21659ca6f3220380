// Layout propagation. A value may be stored with its axes permuted. A Transpose then only changes the
// bookkeeping, a layout-agnostic operator follows its input, and data moves only when an operator needs
// another order.
#include <algorithm>
#include <map>

#include "compiler/graph/copier.h"
#include "compiler/graph/passes.h"
#include "engine/ops/all.h"

namespace edgewise {
namespace {

using ops::identity_order;
using ops::inverse_order;
using ops::permuted;

// The order of a channels-first value that is stored channels last: {0, 3, 1, 2} for NCHW.
Axes channels_last_order(size_t rank) {
  Axes order = identity_order(static_cast<int64_t>(rank));
  if (rank > 2) std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

// The axes that are longer than 1, as they are stored from the outermost in.
Axes long_axes(const Shape& shape, const Axes& order) {
  Axes axes = inverse_order(order);
  std::erase_if(axes, [&](int64_t axis) { return shape[axis] == 1; });
  return axes;
}

// An order with these long_axes(). Axes of size 1 can go anywhere, so NCHW or NHWC is preferred.
Axes order_with_long_axes(const Shape& shape, const Axes& axes) {
  Axes stored = identity_order(std::ssize(shape));
  if (long_axes(shape, stored) == axes) return stored;
  if (Axes order = channels_last_order(shape.size()); long_axes(shape, order) == axes) return order;
  auto next = axes.begin();
  for (int64_t& axis : stored) axis = shape[axis] == 1 ? axis : *next++;
  return inverse_order(stored);
}

// The order in which the same memory holds the reshaped value. It exists if all axes that the reshape merges
// are adjacent in the stored order too.
std::optional<Axes> order_after_reshape(const Shape& from, const Axes& order, const Shape& to) {
  if (product(from) == 0) return std::nullopt;
  const Axes stored = long_axes(from, order), old_axes = long_axes(from, identity_order(std::ssize(from)));
  const auto place_of = [&](int64_t axis) { return std::ranges::find(stored, axis) - stored.begin(); };
  Axes new_axes = long_axes(to, identity_order(std::ssize(to)));
  Shape places(to.size());  // of the run that each new axis is cut from
  int64_t taken = 1, given = 1, place = 0;
  auto next = old_axes.begin();
  for (const int64_t axis : new_axes) {
    const auto run_start = taken == given ? next : old_axes.begin();
    if (taken == given) place = place_of(*next);
    for (given *= to[axis]; taken < given; taken *= from[*next++]) {
      if (next != run_start && place_of(*next) != place_of(*(next - 1)) + 1) return std::nullopt;
    }
    places[axis] = place;
  }
  std::ranges::stable_sort(new_axes, [&](int64_t a, int64_t b) { return places[a] < places[b]; });
  return order_with_long_axes(to, new_axes);
}

template <class T>
auto& layout_of(T& op) {
  if constexpr (requires { op.geometry; }) {
    return op.geometry.layout;
  } else {
    return op.layout;
  }
}

template <class T>
std::optional<Op> turned_channels_last(const Op& op) {
  const T* windowed = op.as<T>();
  if (!windowed || layout_of(*windowed) != ops::Layout::kChannelsFirst) return std::nullopt;
  T turned = *windowed;
  layout_of(turned) = ops::Layout::kChannelsLast;
  return turned;
}

// The operator for channels-last data, where it has a window over its first input.
std::optional<Op> windowed_channels_last(const Op& op, const TensorTypes& inputs) {
  if (auto pool = turned_channels_last<ops::Pool>(op)) return pool;
  if (auto conv = turned_channels_last<ops::ConvTranspose>(op)) return conv;
  if (auto sampler = turned_channels_last<ops::GridSample>(op)) return sampler;
  if (auto sampler = turned_channels_last<ops::RoiAlign>(op)) return sampler;
  if (inputs.size() < 2 || inputs[1].rank() != 4) return std::nullopt;  // a dense layer has no window
  if (auto conv = turned_channels_last<ops::Conv>(op)) return conv;
  return turned_channels_last<ops::QuantizedConv>(op);
}

// Whether the operator treats each line along its first input's last axis by itself.
bool works_on_lines(const Op& op, const TensorTypes& inputs) {
  if (const auto* normalize = op.as<ops::Normalize>()) return normalize->groups == 0;
  if (op.is<ops::Conv>()) return inputs[1].rank() == 2 && inputs.size() == ops::Conv::kResidual;
  if (op.is<ops::QuantizedConv>())
    return inputs[1].rank() == 2 && inputs.size() == ops::QuantizedConv::kResidual;
  return op.is<ops::Softmax>();
}

// The operator for a first input that is stored in `order`, where there is one.
std::optional<Op> following_first_input(const Op& op, const TensorTypes& inputs, const Axes& order) {
  if (works_on_lines(op, inputs))
    return order.back() + 1 == std::ssize(order) ? std::optional(op) : std::nullopt;
  const Axes inverse = inverse_order(order);
  if (const auto* slice = op.as<ops::Slice>()) {
    return ops::Slice{permuted(slice->starts, inverse), permuted(slice->steps, inverse),
                      permuted(slice->shape, inverse)};
  }
  if (const auto* pad = op.as<ops::Pad>())
    return ops::Pad{permuted(pad->before, inverse), permuted(pad->after, inverse), pad->mode};
  if (const auto* reduce = op.as<ops::Reduce>())
    return ops::Reduce{reduce->kind, permuted(order, reduce->axes)};
  if (const auto* resize = op.as<ops::Resize>()) return resize->permuted(inverse);
  if (const auto* top = op.as<ops::TopK>())
    return ops::TopK{order[top->axis], top->count, top->largest, top->prefer_last};
  if (const auto* running = op.as<ops::Cumulate>())
    return ops::Cumulate{order[running->axis], running->product, running->exclusive, running->reverse};
  if (const auto* normalize = op.as<ops::Normalize>();
      normalize && normalize->groups > 0 && order == channels_last_order(order.size()))
    return turned_channels_last<ops::Normalize>(op);
  if (op.is<ops::Lookup, ops::DynamicQuantize>()) return op;
  return std::nullopt;
}

// The operator for inputs that are all stored in `order`, where there is one.
std::optional<Op> following_all_inputs(const Op& op, const Axes& order) {
  if (const auto* concat = op.as<ops::Concat>()) return ops::Concat{order[concat->axis]};
  const bool is_elementwise = op.is<ops::Unary>() || op.is<ops::Binary>() || op.is<ops::Select>() ||
                              op.is<ops::Cast>() || op.is<ops::Quantize>() || op.is<ops::Dequantize>() ||
                              op.is<ops::ToFloat8>() || op.is<ops::FromFloat8>();
  return is_elementwise ? std::optional(op) : std::nullopt;
}

// For each value, whether a windowed operator reads it, directly or through layout-agnostic operators.
std::vector<bool> find_images(const Graph& graph) {
  std::vector<bool> is_image(graph.value_count());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const TensorTypes inputs = graph.types(node->inputs);
    const Axes order = channels_last_order(graph.shape(node->outputs[0]).size());
    const bool feeds_window = is_image[node->outputs[0]];
    if (feeds_window && following_all_inputs(node->op, order)) {
      for (const ValueId input : node->inputs) is_image[input] = true;
    } else if (windowed_channels_last(node->op, inputs) ||
               (feeds_window && following_first_input(node->op, inputs, order))) {
      is_image[node->inputs[0]] = true;
    }
  }
  return is_image;
}

class LayoutPass {
 public:
  explicit LayoutPass(const Graph& graph)
      : graph_(graph), copier_(graph), orders_(graph.value_count()), is_image_(find_images(graph)) {}

  Result<Graph> run() {
    for (const Node* node : copier_.live_nodes()) {
      EW_TRY(visit(*node));
      for (const ValueId output : node->outputs) {
        if (const Origin* origin = graph_.origin(output))
          copier_.to().set_origin(copier_(output),
                                  {origin->value, orders_[output], origin->scale, origin->zero_point});
      }
    }
    for (const NamedValue& output : graph_.outputs()) {
      name_ = output.name;
      copier_.map(output.value, EW_TRY(in_own_order(output.value)));
      orders_[output.value].clear();
    }
    return copier_.finish();
  }

 private:
  // The model's axis i of a value is axis order[i] of what is stored.
  Axes order_of(ValueId value) const {
    return orders_[value].empty() ? identity_order(graph_.type(value).rank()) : orders_[value];
  }

  Result<ValueId> in_own_order(ValueId value) {
    return in_order(value, identity_order(graph_.type(value).rank()));
  }

  // A value with fewer axes than `order` gains leading ones, as in broadcasting.
  Result<ValueId> in_order(ValueId value, const Axes& order) {
    ValueId stored = copier_(value);
    Axes current = order_of(value);
    if (const size_t missing = order.size() - current.size(); missing > 0) {
      if (graph_.type(value).elements() == 1 || order == identity_order(std::ssize(order)))
        return in_own_order(value);
      Shape shape = copier_.to().shape(stored);
      shape.insert(shape.begin(), missing, 1);
      stored = EW_TRY(copier_.to().add(ops::Reshape{shape}, {stored}, name_));
      for (int64_t& axis : current) axis += static_cast<int64_t>(missing);
      const Axes leading = identity_order(static_cast<int64_t>(missing));
      current.insert(current.begin(), leading.begin(), leading.end());
    }
    if (current == order) return stored;
    const std::pair key{stored, permuted(current, inverse_order(order))};
    if (!transposed_.contains(key)) {
      const ValueId moved = EW_TRY(copier_.to().add(ops::Transpose{key.second}, {stored}, name_));
      transposed_[key] = moved;
    }
    return transposed_[key];
  }

  // The order of the largest computed input, which is the one that would cost most to move.
  Axes leading_order(const Node& node) const {
    Axes order = identity_order(graph_.type(node.outputs[0]).rank());
    std::pair<int64_t, bool> best{-1, false};
    for (const ValueId input : node.inputs) {
      if (graph_.constant(input) || graph_.shape(input).size() != order.size()) continue;
      const std::pair rank{graph_.type(input).elements(),
                           order_of(input) != identity_order(std::ssize(order))};
      if (rank > best) std::tie(best, order) = std::pair{rank, order_of(input)};
    }
    return order;
  }

  // Adds `op` with its first `followers` inputs and its outputs in `order`, and the rest in their own.
  Result<void> emit(const Node& node, const Op& op, const Axes& order, size_t followers) {
    ValueIds inputs;
    for (const ValueId input : node.inputs) {
      inputs.push_back(EW_TRY(inputs.size() < followers ? in_order(input, order) : in_own_order(input)));
    }
    for (const ValueId output : node.outputs)
      orders_[output] = graph_.type(output).rank() > 0 ? order : Axes();
    return copier_.replace(node, op, inputs);
  }

  // Where data must move, it moves to the order that the result's readers want, so that it moves only once.
  Result<void> visit_reshape(const Node& node) {
    const ValueId input = node.inputs[0], output = node.outputs[0];
    const Shape &from = graph_.shape(input), &to = graph_.shape(output);
    std::optional<Axes> before = order_of(input), after = order_after_reshape(from, *before, to);
    if (!after && is_image_[output]) {
      after = channels_last_order(to.size());
      before = order_after_reshape(to, *after, from);
    }
    if (!before || !after) return emit(node, node.op, {}, 0);
    const ValueId stored = EW_TRY(in_order(input, *before));
    orders_[output] = *after;
    return copier_.replace(node, ops::Reshape{permuted(to, inverse_order(*after))}, {stored});
  }

  Result<void> visit(const Node& node) {
    name_ = node.name;
    const Axes first_order = order_of(node.inputs[0]);
    if (const auto* transpose = node.op.as<ops::Transpose>()) {
      copier_.map(node.outputs[0], copier_(node.inputs[0]));
      orders_[node.outputs[0]] = permuted(first_order, transpose->order);
      return {};
    }
    if (node.op.is<ops::Reshape>()) return visit_reshape(node);
    const TensorTypes inputs = graph_.types(node.inputs);
    if (const auto op = windowed_channels_last(node.op, inputs))
      return emit(node, *op, channels_last_order(first_order.size()), 1);
    if (const auto op = following_first_input(node.op, inputs, first_order))
      return emit(node, *op, first_order, 1);
    const Axes order = leading_order(node);
    if (const auto op = following_all_inputs(node.op, order))
      return emit(node, *op, order, node.inputs.size());
    return emit(node, node.op, {}, 0);
  }

  const Graph& graph_;
  Copier copier_;
  std::vector<Axes> orders_;  // for each old value; empty for the model's own order
  std::vector<bool> is_image_;
  std::map<std::pair<ValueId, Axes>, ValueId> transposed_;
  std::string name_;
};

}  // namespace

Result<Graph> to_channels_last(const Graph& graph) { return LayoutPass(graph).run(); }

}  // namespace edgewise
