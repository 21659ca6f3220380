#include "compiler/formats/model.h"

#include <limits>

#include "compiler/formats/caffe/caffe.h"
#include "compiler/formats/npy.h"
#include "compiler/formats/onnx/importer.h"
#include "compiler/formats/onnx/inputs.h"
#include "compiler/formats/onnx_writer.h"
#include "compiler/graph/copier.h"
#include "compiler/graph/passes.h"
#include "engine/plan/plan_file.h"
#include "host/wrong_file.h"

namespace edgewise {
namespace {

// Recognizes the files that people mistake for an ONNX model, and says how to get one.
std::optional<Error> diagnose_wrong_model(std::string_view contents) {
  const auto found = [](std::string_view kind, std::string_view remedy) {
    return invalid("the file is {}, not an ONNX model", kind).hint("{}", remedy);
  };
  constexpr std::string_view kExport = "load it in PyTorch and write the model with torch.onnx.export";
  const bool is_zip = contents.starts_with("PK\x03\x04");
  const bool is_pickle = contents.size() > 1 && contents[0] == '\x80' && contents[1] >= 2 && contents[1] <= 5;
  if (is_pickle || (is_zip && contents.find("data.pkl") != std::string_view::npos))
    return found("a PyTorch checkpoint or another pickle", kExport);
  if (contents.size() > 5 && contents.substr(5).starts_with(std::string_view("\0\0\0{\"", 5)))
    return found("a safetensors file, which holds weights and no graph", kExport);
  if (is_zip || contents.starts_with("\x1f\x8b")) return found("a zip or gzip archive", "unpack it first");
  if (contents.starts_with("<html")) return found("a web page", "download the raw file");
  if (is_npy(bytes_of(contents)))
    return found("a NumPy array", "name the model first, and pass arrays with --input");
  if (is_plan_file(bytes_of(contents)))
    return found("a compiled plan", "name the model that it was made from");
  return diagnose_wrong_file(contents);
}

Result<void> parse_onnx(std::string_view contents, onnx::ModelProto& proto) {
  if (contents.size() > std::numeric_limits<int>::max()) {
    return invalid("the file is over 2 GiB, which no ONNX file can be")
        .hint("save the model with external data");
  }
  if (const std::optional<Error> error = diagnose_wrong_model(contents)) return *error;
  const bool parses = proto.ParseFromArray(contents.data(), static_cast<int>(contents.size()));
  if (parses && proto.has_graph() && proto.opset_import_size() > 0) return {};
  const bool starts_as_onnx =
      contents[0] == '\x08';  // field 1, the IR version, which every writer puts first
  if (!starts_as_onnx) return invalid("the file is not an ONNX model").hint("export the model as ONNX");
  if (parses && proto.has_graph() && proto.ir_version() < 3) {
    return unsupported("the file predates ONNX opsets").hint("export the model again");
  }
  return invalid("the ONNX file is truncated or damaged, or nests over 100 deep")
      .hint("export or download the model again");
}

struct Imported {
  Result<Graph> graph;
  bool waits_for_input = false;  // the import needs an input's values
};

Result<Graph> finished(const Graph& graph, const formats::NarrowValues& narrow_values) {
  for (const NamedValue& output : graph.outputs())
    EW_TRY(narrow_values.refuse(graph, output.value).within("output '{}'", output.name));
  return pruned(graph);
}

// Imports the model, and retries with more inputs pinned as long as it needs their values as constants.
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
    source->other_file =
        EW_TRY(caffe::translate_pair(path, bytes.text(), weights, source->proto).within("{}", model.name_));
  } else {
    EW_TRY(parse_onnx(bytes.text(), source->proto).within("{}", model.name_));
  }
  model.source_ = std::move(source);
  return model;
}

std::vector<Path> Model::files() const {
  std::vector<Path> paths = formats::external_files(*source_);
  paths.insert(paths.begin(), path_);
  if (!source_->other_file.empty()) paths.push_back(source_->other_file);
  return paths;
}

std::vector<std::string> Model::input_names() const { return formats::input_names(source_->proto.graph()); }
std::vector<std::string> Model::output_names() const { return formats::output_names(source_->proto.graph()); }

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

// If two batch sizes give the same file, the file depends on neither. The sizes are far apart, so that a
// slice of the first few samples shows up.
bool Model::has_dynamic_batch(const ImportOptions& options) const {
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
                          {.dynamic_batch = true, .data_file = "data", .always_external = true});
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
