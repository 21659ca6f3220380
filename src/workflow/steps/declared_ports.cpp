#include "workflow/steps/declared_ports.h"

#include <algorithm>

#include "base/text.h"
#include "engine/ops/movement.h"
#include "engine/runtime/session.h"

namespace edgewise {
namespace {

// tf2onnx adds ":0" to TensorFlow's names, and gives Keras's others altogether.
std::optional<std::string> name_in_model(std::span<const DeclaredPort> entries, size_t index,
                                         const std::vector<std::string>& names, bool may_match_by_order) {
  const std::string& given = entries[index].name;
  for (const std::string& name : {given, given + ":0", given.substr(0, given.rfind(":0"))}) {
    if (std::ranges::count(names, name) > 0) return name;
  }
  return may_match_by_order && names.size() == entries.size() ? std::optional(names[index]) : std::nullopt;
}

Shape channels_first(const Shape& shape) { return {shape[0], shape[3], shape[1], shape[2]}; }

bool takes_channels_first(const DeclaredPort& input, const std::vector<std::string>& declared) {
  if (!input.is_channels_last || input.shape->size() != 4 || declared.size() != 4) return false;
  const auto fits = [&](const Shape& shape) {
    return std::ranges::equal(shape, declared, [](int64_t size, const std::string& text) {
      return parse_number<int64_t>(text).value_or(size) == size;
    });
  };
  return !fits(*input.shape) && fits(channels_first(*input.shape));
}

Result<Tensor> read_sample(const DeclaredPort& input, const TensorType& type) {
  const FileBytes file = EW_TRY(FileBytes::open(input.sample));
  if (std::ssize(file.bytes()) != type.bytes())
    return invalid("{}: it has {} bytes, and input '{}', {}, takes {}", input.sample.string(),
                   file.bytes().size(), input.name, type, type.bytes());
  const bool is_transposed = input.shape && *input.shape != type.shape && type.rank() == 4 &&
                             input.shape->size() == 4 && channels_first(*input.shape) == type.shape;
  Tensor stored({type.dtype, is_transposed ? *input.shape : type.shape});
  std::ranges::copy(file.bytes(), stored.bytes().begin());
  if (!is_transposed) return stored;
  return EW_TRY(evaluate(ops::Transpose{{0, 3, 1, 2}}, {&stored, 1}))[0];
}

// Declared outputs may have their axes in any order, and padded with ones.
Result<void> check_outputs(const Graph& graph, std::span<const DeclaredPort> declared) {
  const std::vector<Port> outputs = graph.output_ports();
  for (size_t i = 0; i < std::min(outputs.size(), declared.size()); ++i) {
    const std::optional<Shape>& shape = declared[i].shape;
    if (shape && TensorType{DType::kFloat32, *shape}.elements() != outputs[i].type.elements())
      return invalid("output '{}' is {}, which does not fit the shape {}", outputs[i].name, outputs[i].type,
                     format_shape(*shape));
  }
  return {};
}

}  // namespace

Result<GraphWithSample> import_with_declared_ports(const Model& model, const ModelSource& source,
                                                   bool is_converted, ImportOptions& options) {
  const std::vector<std::string> names = model.input_names();
  std::map<std::string, const DeclaredPort*> inputs;  // by the model's name
  for (size_t i = 0; i < source.inputs.size(); ++i) {
    const DeclaredPort& input = source.inputs[i];
    const std::optional<std::string> name = name_in_model(source.inputs, i, names, is_converted);
    if (!name)
      return invalid("the model has no input '{}'", input.name).hint("its inputs are: {}", join(names));
    inputs.emplace(*name, &input);
    if (!input.shape) continue;
    const std::vector<std::string> dimensions =
        model.input_dimensions(std::ranges::find(names, *name) - names.begin());
    options.shapes.emplace(
        *name, takes_channels_first(input, dimensions) ? channels_first(*input.shape) : *input.shape);
  }

  const bool uses_declared_outputs = options.outputs.empty() && !source.outputs.empty();
  for (size_t i = 0; uses_declared_outputs && i < source.outputs.size(); ++i)
    options.outputs.push_back(name_in_model(source.outputs, i, model.output_names(), is_converted)
                                  .value_or(source.outputs[i].name));
  if (options.outputs == model.output_names()) options.outputs.clear();

  GraphWithSample imported{EW_TRY(model.to_graph(options))};
  if (uses_declared_outputs) EW_TRY(check_outputs(imported.graph, source.outputs));
  for (const Port& port : imported.graph.input_ports()) {
    if (!inputs.contains(port.name) || inputs[port.name]->sample.empty())
      return GraphWithSample{std::move(imported.graph)};
    imported.sample.push_back(EW_TRY(read_sample(*inputs[port.name], port.type)));
  }
  return imported;
}

}  // namespace edgewise
