#include "evaluation/validation/reference.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "engine/runtime/session.h"
#include "evaluation/data/readers/arrays.h"

namespace edgewise {
namespace {

// It is flat, or it ends in the shape of one sample.
bool could_hold(const Shape& saved, const Port& output, int64_t inferences) {
  const Shape whole = without_ones(saved), &shape = output.type.shape;
  const Shape sample = without_ones(Shape(shape.begin() + (shape.empty() ? 0 : 1), shape.end()));
  return TensorType{output.type.dtype, saved}.elements() ==
             saturating_multiply(inferences, output.type.elements()) &&
         (whole.size() <= 1 ||
          std::mismatch(sample.rbegin(), sample.rend(), whole.rbegin(), whole.rend()).first == sample.rend());
}

Result<std::vector<NpyArray>> read_saved(const Path& path, const std::vector<Port>& outputs) {
  const ArrayPath named = ArrayPath::of(path);
  if (!is_folder(path)) {
    const FileBytes file = EW_TRY(FileBytes::open(named.file));
    const std::vector<NamedArray> arrays = EW_TRY(read_arrays(file, named.key).within("{}", path.string()));
    return arrays_for(outputs, arrays).within("{}", path.string());
  }
  std::vector<NpyArray> arrays;
  while (arrays.size() < outputs.size()) {
    const Path member = path / fmt::format("output_{}.npy", arrays.size());
    const FileBytes file = EW_TRY(FileBytes::open(member));
    arrays.push_back(EW_TRY(NpyArray::in(file, file.bytes()).within("{}", member.string())));
  }
  return arrays;
}

}  // namespace

bool are_shapes_alike(const Shape& a, const Shape& b) { return without_ones(a) == without_ones(b); }

Result<std::vector<size_t>> pair_ports(const std::vector<Port>& ours, const std::vector<Port>& theirs,
                                       std::string_view kind) {
  std::vector<size_t> indices;
  indices.reserve(ours.size());
  for (const Port& port : ours)
    indices.push_back(std::ranges::find(theirs, port.name, &Port::name) - theirs.begin());
  if (std::ranges::count(indices, theirs.size()) == 0 && (kind == "output" || ours.size() == theirs.size()))
    return indices;
  std::iota(indices.begin(), indices.end(), 0);
  if (ours.size() == theirs.size()) return indices;
  const auto name = [](const Port& port) { return port.name; };
  return invalid("the model's {}s ({}) do not pair with the reference's ({})", kind, join(ours, name),
                 join(theirs, name));
}

Result<Reference> plan_reference(const Plan& plan, const Artifact& checked, Isa isa) {
  const std::vector<Port> ports = plan.input_ports();
  const std::vector<size_t> input_indices = EW_TRY(pair_ports(checked.inputs, ports, "input"));
  const std::vector<size_t> output_indices =
      EW_TRY(pair_ports(checked.outputs, plan.output_ports(), "output"));
  for (size_t i = 0; i < ports.size(); ++i) {
    const TensorType &ours = checked.inputs[i].type, &theirs = ports[input_indices[i]].type;
    if (!are_shapes_alike(ours.shape, theirs.shape) ||
        (ours.dtype != theirs.dtype && !(is_float(ours.dtype) && is_float(theirs.dtype))))
      return invalid("input '{}' is {}, and the reference's is {}", checked.inputs[i].name, ours, theirs);
  }
  const auto session = std::make_shared<Session>(EW_TRY(Session::create(plan, {available_cores(), isa})));
  const auto run = [=](int64_t, std::span<const Tensor> inputs) -> Result<std::vector<Tensor>> {
    std::vector<Tensor> given(inputs.size()), outputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const TensorType& type = ports[input_indices[i]].type;
      given[input_indices[i]] = inputs[i].converted(type.dtype).reshaped(type.shape);
    }
    const std::vector<Tensor> all = EW_TRY(session->run_on(given));
    outputs.reserve(output_indices.size());
    for (const size_t index : output_indices) outputs.push_back(all[index]);
    return outputs;
  };
  return Reference{.precision = precision_of(plan), .run = run};
}

bool holds_saved_outputs(const Path& path) {
  const Result<FileBytes> file = FileBytes::open(ArrayPath::of(path).file);
  return is_folder(path) || (file.ok() && holds_arrays(*file));
}

Result<Reference> saved_reference(const Path& path, const Artifact& checked, int64_t inferences) {
  const std::vector<NpyArray> arrays = EW_TRY(read_saved(path, checked.outputs));
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (could_hold(arrays[i].type.shape, checked.outputs[i], inferences)) continue;
    return invalid("{}: holds {} for output '{}', which is {}{}", path.string(), arrays[i].type,
                   checked.outputs[i].name, checked.outputs[i].type,
                   inferences == 1 ? "" : fmt::format(" in each of {} inferences", inferences));
  }
  const auto run = [arrays, ports = checked.outputs](int64_t inference,
                                                     std::span<const Tensor>) -> Result<std::vector<Tensor>> {
    std::vector<Tensor> outputs;
    for (size_t i = 0; i < arrays.size(); ++i) {
      const TensorType& type = ports[i].type;
      outputs.push_back(arrays[i].part(inference * type.elements(), type.elements()).reshaped(type.shape));
    }
    return outputs;
  };
  return Reference{.kind = "saved", .description = "the outputs in " + path.string(), .run = run};
}

}  // namespace edgewise
