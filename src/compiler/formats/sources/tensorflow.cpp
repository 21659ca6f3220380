#include "compiler/formats/sources/tensorflow.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "compiler/formats/wire.h"

namespace edgewise::formats {
namespace {

namespace fs = std::filesystem;

bool mentions(std::string_view contents, std::string_view word) {
  return contents.find(word) != std::string_view::npos;
}

// tf2onnx needs a frozen graph's inputs and outputs: its placeholders, and the nodes that nothing reads.
std::optional<std::vector<std::string>> frozen_graph_options(std::string_view contents) {
  constexpr int kNodes = 1, kName = 1, kOp = 2, kInputs = 3;  // of GraphDef and NodeDef
  UnknownFieldSet graph;
  if (!contents.starts_with('\x0a') || !mentions(contents, "Placeholder") || !parse_message(contents, graph))
    return std::nullopt;
  std::vector<std::string> inputs, outputs;
  std::set<std::string, std::less<>> read;
  for (const std::string_view bytes : strings_in(graph, kNodes)) {
    UnknownFieldSet node;
    if (!parse_message(bytes, node)) return std::nullopt;
    const std::vector<std::string_view> name = strings_in(node, kName), op = strings_in(node, kOp);
    if (name.size() != 1 || op.size() != 1) return std::nullopt;
    if (op[0] == "Placeholder") inputs.push_back(fmt::format("{}:0", name[0]));
    const std::vector<std::string_view> sources = strings_in(node, kInputs);
    if (!sources.empty() && op[0] != "NoOp" && op[0] != "Assert")
      outputs.push_back(fmt::format("{}:0", name[0]));
    for (std::string_view source : sources) {
      source.remove_prefix(source.starts_with('^'));
      read.insert(fmt::format("{}:0", source.substr(0, source.find(':'))));
    }
  }
  std::erase_if(outputs, [&](const std::string& name) { return read.contains(name); });
  if (inputs.empty() || outputs.empty()) return std::nullopt;
  return std::vector<std::string>{fmt::format("--inputs={}", fmt::join(inputs, ",")),
                                  fmt::format("--outputs={}", fmt::join(outputs, ","))};
}

std::optional<TensorFlowModel> saved_model_in(const Path& folder) {
  std::error_code error;
  TensorFlowModel model{"a TensorFlow SavedModel", "--saved-model", folder};
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    if (fs::is_regular_file(folder / name, error)) model.files.push_back(folder / name);
  }
  if (model.files.empty()) return std::nullopt;
  for (const char* part : {"variables", "assets"}) {
    for (fs::recursive_directory_iterator entry(folder / part, error), end; entry != end;
         entry.increment(error)) {
      if (entry->is_regular_file(error)) model.files.push_back(entry->path());
    }
  }
  std::ranges::sort(model.files);
  return model;
}

}  // namespace

std::optional<TensorFlowModel> recognize_tensorflow(const Path& path) {
  const Result<FileBytes> file = FileBytes::open(path);
  if (!file.ok()) return saved_model_in(path);
  const std::string_view contents = file->text();
  if (contents.size() >= 8 && contents.substr(4, 4) == "TFL3")
    return TensorFlowModel{"a TFLite model", "--tflite", path, {path}};
  if (contents.starts_with("\x89HDF\r\n") ||
      (contents.starts_with("PK\x03\x04") && mentions(contents, "model.weights.h5"))) {
    return TensorFlowModel{"a Keras model", "--keras", path, {path}};
  }
  if (const auto options = frozen_graph_options(contents))
    return TensorFlowModel{"a frozen TensorFlow graph", "--graphdef", path, {path}, *options};
  if (path.filename() == "saved_model.pb" || path.filename() == "saved_model.pbtxt")
    return saved_model_in(path.has_parent_path() ? path.parent_path() : ".");
  return std::nullopt;
}

}  // namespace edgewise::formats
