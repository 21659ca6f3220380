#include "workflow/sweep/source.h"

#include <algorithm>

#include "base/text.h"
#include "compiler/formats/sources/download.h"
#include "engine/ops/movement.h"
#include "engine/plan/plan_file.h"
#include "engine/runtime/session.h"
#include "host/sha256.h"
#include "targets/backends/backend.h"

namespace edgewise {
namespace {

std::string with_checksum(const ModelFile& file) {
  const bool needs_it = is_url(file.place) && !file.sha256.empty();
  return needs_it ? file.place.substr(0, file.place.find('#')) + "#sha256=" + file.sha256 : file.place;
}

GraphEnds ends_of(const ForeignPorts& ports) {
  GraphEnds ends;
  for (const ForeignPorts::Entry& input : ports.inputs) ends.inputs.push_back(input.name);
  for (const ForeignPorts::Entry& output : ports.outputs) ends.outputs.push_back(output.name);
  return ends;
}

// A download is checked as it arrives.
Result<LocatedModel> locate_checked(const ModelFile& file, const GraphEnds& ends, const Progress& progress) {
  if (!file.sha256.empty() && !is_url(file.place)) {
    const std::string actual = EW_TRY(sha256_of(EW_TRY(FileBytes::open(file.place)).text()));
    if (actual != file.sha256)
      return invalid("{}: it has the SHA-256 {}, not {}", file.place, actual, file.sha256)
          .hint("fetch the file again, or correct the checksum");
  }
  return locate_model(with_checksum(file), progress, ends);
}

// tf2onnx adds ":0" to TensorFlow's names, and gives Keras's others altogether.
std::optional<std::string> own_name(std::span<const ForeignPorts::Entry> entries, size_t index,
                                    const std::vector<std::string>& names, bool may_count) {
  const std::string& given = entries[index].name;
  for (const std::string& name : {given, given + ":0", given.substr(0, given.rfind(":0"))}) {
    if (std::ranges::count(names, name) > 0) return name;
  }
  return may_count && names.size() == entries.size() ? std::optional(names[index]) : std::nullopt;
}

Shape channels_first(const Shape& shape) { return {shape[0], shape[3], shape[1], shape[2]}; }

bool takes_channels_first(const ForeignPorts::Entry& input, const std::vector<std::string>& declared) {
  if (!input.is_channels_last || input.shape->size() != 4 || declared.size() != 4) return false;
  const auto fits = [&](const Shape& shape) {
    return std::ranges::equal(shape, declared, [](int64_t size, const std::string& text) {
      return parse_number<int64_t>(text).value_or(size) == size;
    });
  };
  return !fits(*input.shape) && fits(channels_first(*input.shape));
}

Result<Tensor> read_sample(const ForeignPorts::Entry& input, const TensorType& type) {
  const FileBytes file = EW_TRY(FileBytes::open(input.sample));
  if (std::ssize(file.bytes()) != type.bytes())
    return invalid("{}: it has {} bytes, and input '{}', {}, takes {}", input.sample.string(),
                   file.bytes().size(), input.name, type, type.bytes());
  const bool is_turned = input.shape && *input.shape != type.shape && type.rank() == 4 &&
                         input.shape->size() == 4 && channels_first(*input.shape) == type.shape;
  Tensor stored({type.dtype, is_turned ? *input.shape : type.shape});
  std::ranges::copy(file.bytes(), stored.bytes().begin());
  if (!is_turned) return stored;
  return EW_TRY(evaluate(ops::Transpose{{0, 3, 1, 2}}, {&stored, 1}))[0];
}

class PortFitter {
 public:
  PortFitter(const ForeignPorts& ports, const Model& model) : ports_(ports), model_(model) {}

  // What the user has set by flags stays.
  Result<Graph> import(ImportOptions& options, bool is_converted) {
    const std::vector<std::string> names = model_.input_names();
    for (size_t i = 0; i < ports_.inputs.size(); ++i) {
      const ForeignPorts::Entry& input = ports_.inputs[i];
      const std::optional<std::string> name = own_name(ports_.inputs, i, names, is_converted);
      if (!name)
        return invalid("the model has no input '{}'", input.name).hint("its inputs are: {}", join(names));
      input_names_.push_back(*name);
      if (!input.shape) continue;
      const std::vector<std::string> declared =
          model_.input_dimensions(std::ranges::find(names, *name) - names.begin());
      options.shapes.emplace(
          *name, takes_channels_first(input, declared) ? channels_first(*input.shape) : *input.shape);
    }
    const bool is_ours = options.outputs.empty() && !ports_.outputs.empty();
    for (size_t i = 0; is_ours && i < ports_.outputs.size(); ++i)
      options.outputs.push_back(
          own_name(ports_.outputs, i, model_.output_names(), is_converted).value_or(ports_.outputs[i].name));
    if (options.outputs == model_.output_names()) options.outputs.clear();
    Graph graph = EW_TRY(model_.to_graph(options));
    if (is_ours) EW_TRY(check_outputs(graph));
    return graph;
  }

  Result<std::vector<Tensor>> samples(const Graph& graph) const {
    std::vector<Tensor> tensors;
    for (const Port& port : graph.input_ports()) {
      const size_t i = std::ranges::find(input_names_, port.name) - input_names_.begin();
      if (i == input_names_.size() || ports_.inputs[i].sample.empty()) return std::vector<Tensor>();
      tensors.push_back(EW_TRY(read_sample(ports_.inputs[i], port.type)));
    }
    return tensors;
  }

 private:
  // Their axes may be in any order, and padded with ones.
  Result<void> check_outputs(const Graph& graph) const {
    const std::vector<Port> outputs = graph.output_ports();
    for (size_t i = 0; i < std::min(outputs.size(), ports_.outputs.size()); ++i) {
      const std::optional<Shape>& shape = ports_.outputs[i].shape;
      if (shape && TensorType{DType::kFloat32, *shape}.elements() != outputs[i].type.elements())
        return invalid("output '{}' is {}, which does not fit the shape {}", outputs[i].name, outputs[i].type,
                       format_shape(*shape));
    }
    return {};
  }

  const ForeignPorts& ports_;
  const Model& model_;
  std::vector<std::string> input_names_;  // the model's, for each foreign input
};

Result<Hash> key_of(const Model& model, const ImportOptions& options) {
  std::string text;
  for (const Path& file : model.files()) text += Hash::of(EW_TRY(FileBytes::open(file)).bytes()).name();
  for (const auto& [name, shape] : options.shapes)
    text += fmt::format("\nshape {:?} {}", name, format_shape(shape));
  for (const auto& [name, value] : options.constants)
    text += fmt::format("\nconstant {:?} {} {}", name, value.type(), Hash::of(value.bytes()).name());
  for (const std::string& name : options.outputs) text += fmt::format("\noutput {:?}", name);
  return Hash::of(bytes_of(text));
}

Result<void> refuse_artifact(const LocatedModel& located) {
  const Result<FileBytes> file = FileBytes::open(located.file);
  for (const Backend* backend : backends()) {
    if (file.ok() && backend->runs_plans && is_plan_file(file->bytes()))
      return invalid("{}: is a compiled plan", located.name)
          .hint("give the ONNX file that it was compiled from");
  }
  return {};
}

}  // namespace

bool ModelSource::is_at_hand() const {
  return edgewise::is_at_hand(with_checksum(file), ends_of(ports)) &&
         (weights.place.empty() || edgewise::is_at_hand(with_checksum(weights)));
}

Result<ImportedModel> ImportedModel::of(const ModelSource& source, const Progress& progress) {
  const LocatedModel located = EW_TRY(locate_checked(source.file, ends_of(source.ports), progress));
  const Path weights =
      source.weights.place.empty() ? Path() : EW_TRY(locate_checked(source.weights, {}, progress)).file;
  EW_TRY(refuse_artifact(located));
  ImportedModel opened;
  opened.model = EW_TRY(Model::open(located.file, located.name, weights));
  opened.files = opened.model.files();
  opened.files.insert(opened.files.end(), located.originals.begin(), located.originals.end());
  for (const ForeignPorts::Entry& input : source.ports.inputs) opened.files.push_back(input.sample);
  opened.import = EW_TRY(source.import(opened.model, opened.files));

  PortFitter fitter(source.ports, opened.model);
  opened.variants.graph = EW_TRY(fitter.import(opened.import, !located.originals.empty()));
  opened.variants.metadata = opened.model.metadata();
  opened.samples = EW_TRY(fitter.samples(opened.variants.graph));
  opened.key = EW_TRY(key_of(opened.model, opened.import));
  opened.sha256 = sha256_of_file(
      EW_TRY(FileBytes::open(located.originals.empty() ? located.file : located.originals[0])));
  return opened;
}

std::string sha256_of_file(const FileBytes& file) {
  Result<std::string> digits = sha256_of(file.text());
  return digits.ok() ? digits.take() : "";
}

}  // namespace edgewise
