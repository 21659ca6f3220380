#include "compiler/formats/model.h"

#include <limits>

#include "compiler/formats/caffe/caffe.h"
#include "compiler/formats/onnx/importer.h"
#include "compiler/formats/onnx/inputs.h"
#include "compiler/formats/onnx_writer.h"
#include "compiler/formats/wrong_file.h"
#include "compiler/graph/copier.h"
#include "compiler/graph/passes.h"

namespace edgewise {
namespace {

Result<void> parse_onnx(std::string_view contents, onnx::ModelProto& proto) {
  if (contents.size() > std::numeric_limits<int>::max()) {
    return invalid("it is over 2 GiB, which no ONNX file can be").hint("save the model with external data");
  }
  if (const std::optional<Error> error = formats::recognize_other_file(contents)) return *error;
  const bool parses = proto.ParseFromArray(contents.data(), static_cast<int>(contents.size()));
  if (parses && proto.has_graph() && proto.opset_import_size() > 0) return {};
  const bool starts_as_onnx =
      contents[0] == '\x08';  // field 1, the IR version, which every writer puts first
  if (!starts_as_onnx) return invalid("it is not an ONNX model").hint("export the model as ONNX");
  if (parses && proto.has_graph() && proto.ir_version() < 3) {
    return unsupported("it is from before ONNX had opsets").hint("export the model again");
  }
  return invalid("the ONNX file is truncated or damaged, or nests over 100 deep")
      .hint("export or download the model again");
}

struct Imported {
  Result<Graph> graph;
  bool waits_for_input = false;  // it failed for want of an input's values
};

Result<Graph> finished(const Graph& graph, const formats::NarrowValues& narrow_values) {
  for (const NamedValue& output : graph.outputs())
    EW_TRY(narrow_values.refuse(graph, output.value).within("output '{}'", output.name));
  return pruned(graph);
}

// Imports, and starts again with more inputs pinned for as long as that is what the import lacks.
Imported import_pinning(const std::shared_ptr<const Model::Source>& source, ImportOptions options) {
  while (true) {
    formats::Importer importer(source, options);
    const Result<Graph> graph = importer.run();
    if (graph.ok()) return {finished(*graph, importer.narrow_values())};
    if (importer.inputs_to_pin().empty()) return {graph.error()};
    for (const std::string& name : importer.inputs_to_pin()) {
      if (!options.given.contains(name)) return {graph.error(), true};
      options.constants[name] = options.given[name];
    }
  }
}

}  // namespace

Result<Model> Model::open(const Path& path, const std::string& name, const Path& weights) {
  return parse(EW_TRY(FileBytes::open(path)), path, name, weights);
}

Result<Model> Model::parse(const FileBytes& bytes, const Path& path, const std::string& name,
                           const Path& weights) {
  Model model;
  model.path_ = path;
  model.name_ = name.empty() ? path.string() : name;
  auto source = std::make_shared<Source>();
  source->path = path;
  if (caffe::is_caffe_file(path) || !weights.empty()) {
    source->twin = EW_TRY(
        caffe::translate_with_twin(path, bytes.text(), weights, source->proto).within("{}", model.name_));
  } else {
    EW_TRY(parse_onnx(bytes.text(), source->proto).within("{}", model.name_));
  }
  model.source_ = std::move(source);
  return model;
}

std::vector<Path> Model::files() const {
  std::vector<Path> paths = formats::external_files(*source_);
  paths.insert(paths.begin(), path_);
  if (!source_->twin.empty()) paths.push_back(source_->twin);
  return paths;
}

std::vector<std::string> Model::input_names() const {
  std::vector<std::string> names;
  for (const onnx::ValueInfoProto* input : formats::real_inputs(source_->proto.graph()))
    names.push_back(input->name());
  return names;
}

std::vector<std::string> Model::output_names() const {
  std::vector<std::string> names;
  for (const onnx::ValueInfoProto& output : source_->proto.graph().output()) names.push_back(output.name());
  return names;
}

std::vector<std::string> Model::input_dimensions(size_t input) const {
  return formats::declared_dimensions(
      formats::real_inputs(source_->proto.graph())[input]->type().tensor_type().shape());
}

std::vector<std::pair<std::string, std::string>> Model::metadata() const {
  std::vector<std::pair<std::string, std::string>> entries;
  for (const onnx::StringStringEntryProto& entry : source_->proto.metadata_props())
    entries.emplace_back(entry.key(), entry.value());
  return entries;
}

Result<Graph> Model::to_graph(const ImportOptions& options) const {
  return import_pinning(source_, options).graph.within("{}", name_);
}

Result<void> Model::check_supported(const ImportOptions& options) const {
  const auto [graph, waits_for_input] = import_pinning(source_, options);
  if (graph.ok() || waits_for_input || graph.error().kind() != ErrorKind::kUnsupported) return {};
  return graph.error().within("{}", name_);
}

// If two batch sizes give the same file, that file holds no trace of either. They are far apart, so that a
// slice of the first few samples shows.
bool Model::has_open_batch(const ImportOptions& options) const {
  const auto written_for = [&](int64_t batch) -> Result<OnnxFiles> {
    ImportOptions sized = options;
    sized.batch = batch;
    Graph graph = EW_TRY(to_graph(sized));
    for (const std::vector<Port>& ports : {graph.input_ports(), graph.output_ports()}) {
      for (const Port& port : ports) {
        if (port.type.rank() == 0 || port.type.shape[0] != batch)
          return invalid("'{}' has no batch", port.name);
      }
    }
    return serialize_onnx(EW_TRY(simplify(std::move(graph))),
                          {.open_batch = true, .data_file = "data", .always_external = true});
  };
  const Result<OnnxFiles> other = written_for(options.batch + 126);
  if (!other.ok()) return false;
  const Result<OnnxFiles> own = written_for(options.batch);
  return own.ok() && own->model == other->model &&
         std::ranges::equal(own->data, other->data, [](const Tensor& a, const Tensor& b) {
           return text_of(a.bytes()) == text_of(b.bytes());
         });
}

}  // namespace edgewise
