#include "compiler/formats/onnx/inputs.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/text.h"
#include "compiler/formats/onnx/tensors.h"
#include "engine/ops/movement.h"

namespace edgewise::formats {
namespace {

using Dimension = onnx::TensorShapeProto::Dimension;
using NamedSizes = std::map<std::string, int64_t>;

std::string format_declared(const onnx::TensorShapeProto& shape) {
  return fmt::format("[{}]", join(declared_dimensions(shape)));
}

template <class Map>
const typename Map::mapped_type* find_in(const Map& map, const std::string& name) {
  const auto found = map.find(name);
  return found == map.end() ? nullptr : &found->second;
}

// The shape that the user gave for an input, in any of the ways that there are.
const Shape* requested_shape(const std::string& name, const ImportOptions& options) {
  if (const Tensor* given = find_in(options.given, name)) return &given->shape();
  if (const Shape* shape = find_in(options.shapes, name)) return shape;
  const Tensor* constant = find_in(options.constants, name);
  return constant && constant->type().rank() > 1 ? &constant->shape() : nullptr;
}

// Some exporters give all dynamic dimensions one of these names, which does not make them equal.
bool has_name(const Dimension& dim) {
  const std::string& name = dim.dim_param();
  return !name.empty() && name != "?" && name != "None" && name != "-1";
}

// The symbolic names that mean the batch: those of dynamic first axes, except any that also appear after a
// dynamic first axis, as in [batch, sequence]. They bind anywhere, as in a state of [2, batch, 128].
std::set<std::string> batch_names(std::span<const onnx::ValueInfoProto* const> inputs) {
  std::set<std::string> first, later;
  for (const onnx::ValueInfoProto* input : inputs) {
    const auto& dims = input->type().tensor_type().shape().dim();
    for (int i = 0; i < dims.size() && !is_fixed(dims[0]); ++i) {
      if (has_name(dims[i])) (i == 0 ? first : later).insert(dims[i].dim_param());
    }
  }
  std::erase_if(first, [&](const std::string& name) { return later.contains(name); });
  return first;
}

Result<void> check_against_declared(const Shape& shape, const onnx::TypeProto::Tensor& declared,
                                    NamedSizes& sizes) {
  if (!declared.has_shape()) return {};
  bool fits = std::ssize(shape) == declared.shape().dim_size();
  for (size_t i = 0; fits && i < shape.size(); ++i) {
    const Dimension& dim = declared.shape().dim(static_cast<int>(i));
    fits = !is_fixed(dim) || dim.dim_value() == shape[i];
    if (has_name(dim)) sizes.emplace(dim.dim_param(), shape[i]);
  }
  if (fits) return {};
  return invalid("the model takes the shape {}, not {}", format_declared(declared.shape()),
                 format_shape(shape))
      .about("shape");
}

Result<Shape> default_shape(const onnx::ValueInfoProto& input, const ImportOptions& options,
                            const NamedSizes& sizes) {
  const onnx::TypeProto::Tensor& declared = input.type().tensor_type();
  const Tensor* constant = find_in(options.constants, input.name());
  if (constant &&
      (!declared.has_shape() || (declared.shape().dim_size() == 1 && !is_fixed(declared.shape().dim(0))))) {
    return declared.has_shape() ? Shape{constant->elements()} : constant->shape();
  }
  if (!declared.has_shape())
    return invalid("the model declares no shape").hint("set one with --shape {}=1x3x224x224", input.name());
  Shape shape;
  std::vector<std::string> example;
  bool is_dynamic = false;
  for (const Dimension& dim : declared.shape().dim()) {
    const int64_t* named = find_in(sizes, dim.dim_param());
    const int64_t size = is_fixed(dim)   ? dim.dim_value()
                         : named         ? *named
                         : shape.empty() ? options.batch
                                         : -1;
    shape.push_back(size);
    example.push_back(size < 0 ? "N" : std::to_string(size));
    is_dynamic |= size < 0;
  }
  if (!is_dynamic) return shape;
  return invalid("the shape {} has dynamic dimensions", format_declared(declared.shape()))
      .hint("set them with --shape {}={}", input.name(), fmt::join(example, "x"));
}

Result<Tensor> pin(const Tensor& value, const TensorType& type) {
  const Tensor converted = value.converted(type.dtype);
  if (!is_float(type.dtype) && converted.to_vector<double>() != value.to_vector<double>()) {
    return invalid("the input is {}, which cannot hold the value given for it", type.dtype);
  }
  if (converted.elements() == type.elements()) return converted.reshaped(type.shape);
  if (converted.elements() != 1)
    return invalid("the input is {}, and {} values were given for it", type, value.elements());
  return apply_op(ops::Expand{type.shape}, {converted.reshaped({})});
}

Result<ResolvedInput> resolve_input(const onnx::ValueInfoProto& input, const ImportOptions& options,
                                    const NamedSizes& sizes) {
  if (!input.type().has_tensor_type()) return unsupported("the input is not a tensor");
  ResolvedInput resolved{input.name()};
  resolved.type.dtype = EW_TRY(dtype_from_onnx(input.type().tensor_type().elem_type()));
  const Shape* requested = requested_shape(input.name(), options);
  resolved.type.shape = requested ? *requested : EW_TRY(default_shape(input, options, sizes));
  EW_TRY(resolved.type.check());
  if (const Tensor* given = find_in(options.given, input.name());
      given && given->dtype() != resolved.type.dtype) {
    return invalid("the model takes {} elements, not {}", resolved.type.dtype, given->dtype())
        .hint("save the array with .astype('{}')", resolved.type.dtype);
  }
  if (const Tensor* constant = find_in(options.constants, input.name()))
    resolved.pinned = EW_TRY(pin(*constant, resolved.type).about("const"));
  return resolved;
}

}  // namespace

std::vector<std::string> declared_dimensions(const onnx::TensorShapeProto& shape) {
  std::vector<std::string> dims;
  for (const Dimension& dim : shape.dim()) {
    dims.push_back(is_fixed(dim)             ? std::to_string(dim.dim_value())
                   : dim.dim_param().empty() ? "?"
                                             : dim.dim_param());
  }
  return dims;
}

bool has_dynamic_shape(const onnx::ValueInfoProto& input, const ImportOptions& options) {
  if (requested_shape(input.name(), options) || options.constants.contains(input.name())) return false;
  const onnx::TypeProto::Tensor& declared = input.type().tensor_type();
  return !declared.has_shape() || !std::ranges::all_of(declared.shape().dim(), is_fixed);
}

std::vector<const onnx::ValueInfoProto*> real_inputs(const onnx::GraphProto& graph) {
  std::unordered_set<std::string_view> weights;
  for (const onnx::TensorProto& initializer : graph.initializer()) weights.insert(initializer.name());
  std::vector<const onnx::ValueInfoProto*> inputs;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!weights.contains(input.name())) inputs.push_back(&input);
  }
  return inputs;
}

std::vector<std::string> input_names(const onnx::GraphProto& graph) {
  std::vector<std::string> names;
  for (const onnx::ValueInfoProto* input : real_inputs(graph)) names.push_back(input->name());
  return names;
}

std::vector<std::string> output_names(const onnx::GraphProto& graph) {
  std::vector<std::string> names;
  for (const onnx::ValueInfoProto& output : graph.output()) names.push_back(output.name());
  return names;
}

Result<void> check_input_names(const onnx::GraphProto& graph, const ImportOptions& options) {
  const std::vector<std::string> names = input_names(graph);
  const auto check = [&](const auto& by_name) -> Result<void> {
    for (const auto& entry : by_name) {
      if (std::ranges::find(names, entry.first) != names.end()) continue;
      return invalid("the model has no input called '{}'", entry.first)
          .hint("the model's inputs are {}", join(names));
    }
    return {};
  };
  EW_TRY(check(options.shapes).about("shape"));
  EW_TRY(check(options.constants).about("const"));
  return check(options.given);
}

Result<std::vector<Result<ResolvedInput>>> resolve_inputs(std::span<const onnx::ValueInfoProto* const> inputs,
                                                          const ImportOptions& options) {
  NamedSizes sizes;
  for (const onnx::ValueInfoProto* input : inputs) {
    if (const Shape* shape = requested_shape(input->name(), options)) {
      EW_TRY(check_against_declared(*shape, input->type().tensor_type(), sizes)
                 .within("input '{}'", input->name()));
    }
  }
  for (const std::string& name : batch_names(inputs)) sizes.emplace(name, options.batch);
  std::vector<Result<ResolvedInput>> resolved;
  for (const onnx::ValueInfoProto* input : inputs)
    resolved.push_back(resolve_input(*input, options, sizes).within("input '{}'", input->name()));
  return resolved;
}

}  // namespace edgewise::formats
