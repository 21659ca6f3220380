// The properties of a node that a target profile can set conditions on.
#include <algorithm>
#include <functional>

#include "compiler/analysis/profile.h"

namespace edgewise::analysis {
namespace {

using Found = std::optional<PropertyValue>;
using MaybeDoubles = std::optional<Doubles>;

Found listed(const MaybeDoubles& numbers) { return numbers ? Found(PropertyValue{*numbers}) : std::nullopt; }
Found single(std::optional<double> number) { return number ? Found(PropertyValue{{*number}}) : std::nullopt; }
Found word(std::string text) { return PropertyValue{{}, std::move(text)}; }
Found flag(bool holds) { return word(holds ? "yes" : "no"); }

Found rank_of(const Shape* shape) { return shape ? single(shape->size()) : std::nullopt; }

// The product of the axes [first, last), where a negative `last` counts from the end.
Found extent(const Shape* shape, int64_t first, int64_t last) {
  if (!shape) return std::nullopt;
  const int64_t rank = std::ssize(*shape), end = std::min(last < 0 ? last + rank : last, rank);
  return single(first < end ? product(std::span(*shape).subspan(first, end - first)) : 1);
}

// Windows. A 1-D window counts as one row.

Doubles in_a_plane(Doubles sizes) {
  if (sizes.size() == 1) sizes.insert(sizes.begin(), 1);
  return sizes;
}

MaybeDoubles kernel_of(const Layer& n) {
  return n.kernel() ? MaybeDoubles(in_a_plane(*n.kernel())) : std::nullopt;
}

Doubles strides_in(const Layer& n) {
  return in_a_plane(n.numbers("strides", Doubles(kernel_of(n).value_or(Doubles(2)).size(), 1)));
}

// Counts from the end, to give the height or the width at any rank.
Found from_end(const MaybeDoubles& sizes, size_t place) {
  return sizes ? single((*sizes)[sizes->size() - place]) : std::nullopt;
}

Found all_equal(const MaybeDoubles& sizes) {
  return sizes ? flag(*sizes == Doubles(sizes->size(), sizes->front())) : std::nullopt;
}

template <class Relation>
Found pairwise(const MaybeDoubles& a, const MaybeDoubles& b, Relation relation) {
  return a && b ? flag(std::equal(a->begin(), a->end(), b->begin(), b->end(), relation)) : std::nullopt;
}

// In ONNX's order: the pads before each axis, then the pads after.
MaybeDoubles pads_of(const Layer& n) {
  if (n.node().op == "Pad") return n.setting("pads", 1, {});
  const MaybeDoubles kernel = n.kernel();
  if (!kernel) return std::nullopt;
  const size_t axes = kernel->size();
  if (!n.text("auto_pad", "").starts_with("SAME")) return n.numbers("pads", Doubles(2 * axes));
  const Doubles strides = n.numbers("strides", Doubles(axes, 1)),
                dilations = n.numbers("dilations", Doubles(axes, 1));
  const bool is_transposed = n.node().op == "ConvTranspose";
  if (!n.shape() || n.shape()->size() != axes + 2 || strides.size() != axes || dilations.size() != axes)
    return std::nullopt;
  Doubles pads(2 * axes);
  for (size_t i = 0; i < axes; ++i) {
    const double size = (*n.shape())[i + 2], reach = ((*kernel)[i] - 1) * dilations[i] + 1;
    const double spare = is_transposed ? strides[i] : size - (std::ceil(size / strides[i]) - 1) * strides[i];
    const double total = std::max(reach - spare, 0.0);
    pads[i] = n.text("auto_pad", "") == "SAME_UPPER" ? std::floor(total / 2) : std::ceil(total / 2);
    pads[i + axes] = total - pads[i];
  }
  return pads;
}

Found has_symmetric_pads(const Layer& n) {
  const MaybeDoubles pads = pads_of(n);
  if (!pads) return std::nullopt;
  const auto middle = pads->begin() + std::ssize(*pads) / 2;
  return flag(std::equal(pads->begin(), middle, middle, pads->end()));
}

Found has_pads_within_kernel(const Layer& n) {
  MaybeDoubles twice = n.kernel();
  if (twice) std::copy_n(n.kernel()->begin(), twice->size(), std::back_inserter(*twice));
  return pairwise(pads_of(n), twice, std::less_equal());
}

// Axes.

MaybeDoubles from_the_front(MaybeDoubles axes, const Layer& n) {
  for (size_t i = 0; axes && i < axes->size(); ++i) {
    if ((*axes)[i] >= 0) continue;
    if (!n.shape()) return std::nullopt;
    (*axes)[i] += n.shape()->size();
  }
  return axes;
}

// The axes for which `chosen` holds.
template <class Chosen>
MaybeDoubles axes_where(const Shape* shape, Chosen chosen) {
  if (!shape) return std::nullopt;
  Doubles axes;
  for (size_t axis = 0; axis < shape->size(); ++axis) {
    if (chosen(axis)) axes.push_back(axis);
  }
  return axes;
}

MaybeDoubles reduced_axes(const Layer& n) {
  const MaybeDoubles axes = n.setting("axes", 1, {});
  if (!axes || !axes->empty()) return from_the_front(axes, n);
  return axes_where(n.shape(), [&](size_t /*axis*/) { return n.number("noop_with_empty_axes", 0) == 0; });
}

MaybeDoubles moved_axes(const Layer& n) {
  const Doubles order = n.numbers("perm");
  return axes_where(n.shape(), [&](size_t axis) {
    return axis < order.size() ? order[axis] != axis : 2 * axis + 1 != n.shape()->size();
  });
}

MaybeDoubles resized_axes(const Layer& n) {
  if (!n.shape() || !n.output_shape() || n.shape()->size() > n.output_shape()->size()) return std::nullopt;
  Shape before = *n.shape();
  before.insert(before.begin(), n.output_shape()->size() - before.size(), 1);
  return axes_where(&before, [&](size_t axis) { return before[axis] != (*n.output_shape())[axis]; });
}

Found count_of(const MaybeDoubles& numbers) { return numbers ? single(numbers->size()) : std::nullopt; }

// Operands.

Found is_constant_input(const Layer& n, size_t slot) {
  return flag(n.input(slot) && n.input(slot)->is_static);
}

Found dtype_in(const ModelInfo::Value* value) {
  return value && !value->dtype.empty() ? word(value->dtype) : std::nullopt;
}

Found quantized_type(const Layer& n) {
  if (is_dequantize(n.node())) return dtype_in(n.input());
  if (n.input(2)) return dtype_in(n.input(2));
  return n.number("output_dtype", 0) == 0 ? word("uint8") : dtype_in(n.output());
}

Found default_mode(const Layer& n) {
  const std::string& op = n.node().op;
  return word(n.text("mode", op == "Pad" ? "constant" : op == "DepthToSpace" ? "DCR" : "nearest"));
}

constexpr Property::Kind kNumbers = Property::Kind::kNumbers, kFlag = Property::Kind::kFlag,
                         kWord = Property::Kind::kWord;
using L = const Layer&;

constexpr Property kProperties[] = {
    {"inputs", kNumbers, [](L n) { return single(n.node().inputs.size()); }},
    {"dtype", kWord, [](L n) { return dtype_in(n.input()); }},
    {"rank", kNumbers, [](L n) { return rank_of(n.shape()); }},
    {"output_rank", kNumbers, [](L n) { return rank_of(n.output_shape()); }},
    {"batch", kNumbers, [](L n) { return extent(n.shape(), 0, 1); }},
    {"channels", kNumbers, [](L n) { return extent(n.shape(), 1, 2); }},
    {"height", kNumbers, [](L n) { return extent(n.shape(), 2, 3); }},
    {"width", kNumbers, [](L n) { return extent(n.shape(), 3, 4); }},
    {"area", kNumbers, [](L n) { return extent(n.shape(), 2, kMaxRank); }},
    {"constant_input", kFlag, [](L n) { return is_constant_input(n, 0); }},
    {"constant_operand", kFlag, [](L n) { return is_constant_input(n, 1); }},
    {"operand_rank", kNumbers, [](L n) { return rank_of(n.shape(1)); }},
    {"operand_batch", kNumbers, [](L n) { return extent(n.shape(1), 0, -2); }},
    {"operand_elements", kNumbers, [](L n) { return extent(n.shape(1), 0, kMaxRank); }},
    {"operand", kNumbers, [](L n) { return listed(n.setting("", 1, {})); }},
    {"same_shapes", kFlag,
     [](L n) { return n.shape() && n.shape(1) ? flag(*n.shape() == *n.shape(1)) : Found(); }},
    {"terms", kNumbers, [](L n) { return single(n.terms()); }},

    {"kernel", kNumbers, [](L n) { return listed(kernel_of(n)); }},
    {"kernel_height", kNumbers, [](L n) { return from_end(kernel_of(n), 2); }},
    {"kernel_width", kNumbers, [](L n) { return from_end(kernel_of(n), 1); }},
    {"square_kernel", kFlag, [](L n) { return all_equal(kernel_of(n)); }},
    {"stride", kNumbers, [](L n) { return listed(strides_in(n)); }},
    {"stride_height", kNumbers, [](L n) { return from_end(strides_in(n), 2); }},
    {"stride_width", kNumbers, [](L n) { return from_end(strides_in(n), 1); }},
    {"square_stride", kFlag, [](L n) { return all_equal(strides_in(n)); }},
    {"stride_is_kernel", kFlag, [](L n) { return pairwise(strides_in(n), kernel_of(n), std::equal_to()); }},
    {"stride_within_kernel", kFlag,
     [](L n) { return pairwise(strides_in(n), kernel_of(n), std::less_equal()); }},
    {"dilation", kNumbers, [](L n) { return listed(n.numbers("dilations", {1})); }},
    {"group", kNumbers, [](L n) { return single(n.number("group", 1)); }},
    {"pad", kNumbers, [](L n) { return listed(pads_of(n)); }},
    {"symmetric_pad", kFlag, has_symmetric_pads},
    {"pad_within_kernel", kFlag, has_pads_within_kernel},
    {"pad_value", kNumbers, [](L n) { return listed(n.setting("value", 2, {0})); }},
    {"ceil_mode", kNumbers, [](L n) { return single(n.number("ceil_mode", 0)); }},
    {"count_include_pad", kNumbers, [](L n) { return single(n.number("count_include_pad", 0)); }},

    {"axis", kNumbers, [](L n) { return listed(from_the_front(Doubles{n.axis()}, n)); }},
    {"keepdims", kNumbers, [](L n) { return single(n.number("keepdims", 1)); }},
    {"reduced_axes", kNumbers, [](L n) { return listed(reduced_axes(n)); }},
    {"moved_axes", kNumbers, [](L n) { return listed(moved_axes(n)); }},
    {"resized_axes", kNumbers, [](L n) { return listed(resized_axes(n)); }},
    {"resized_axis_count", kNumbers, [](L n) { return count_of(resized_axes(n)); }},
    {"step", kNumbers, [](L n) { return listed(n.setting("", 4, {1})); }},
    {"blocksize", kNumbers, [](L n) { return single(n.number("blocksize", 0)); }},

    {"clip_min", kNumbers, [](L n) { return listed(n.setting("min", 1, {-HUGE_VAL})); }},
    {"clip_max", kNumbers, [](L n) { return listed(n.setting("max", 2, {HUGE_VAL})); }},
    {"mode", kWord, default_mode},
    {"nearest_mode", kWord,
     [](L n) { return word(n.text("nearest_mode", n.opset() < 11 ? "floor" : "round_prefer_floor")); }},
    {"coordinates", kWord,
     [](L n) {
       return word(n.text("coordinate_transformation_mode", n.opset() < 11 ? "asymmetric" : "half_pixel"));
     }},
    {"extrapolation", kNumbers, [](L n) { return single(n.number("extrapolation_value", 0)); }},

    {"level_type", kWord, quantized_type},
    {"scale", kNumbers, [](L n) { return listed(n.setting("", 1, {})); }},
    {"scale_count", kNumbers, [](L n) { return extent(n.shape(1), 0, kMaxRank); }},
    {"zero_point", kNumbers, [](L n) { return listed(n.setting("", 2, {0})); }},
};

}  // namespace

std::span<const Property> all_properties() { return kProperties; }

}  // namespace edgewise::analysis
