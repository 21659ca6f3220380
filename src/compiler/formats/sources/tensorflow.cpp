#include "compiler/formats/sources/tensorflow.h"

#include <fmt/format.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <climits>
#include <set>

namespace edgewise::formats {
namespace {

namespace fs = std::filesystem;
using google::protobuf::UnknownField;
using google::protobuf::UnknownFieldSet;

bool mentions(std::string_view contents, std::string_view word) {
  return contents.find(word) != std::string_view::npos;
}

// The strings or messages in one field of a message whose schema we lack.
std::vector<std::string_view> field_values(const UnknownFieldSet& message, int number) {
  std::vector<std::string_view> values;
  for (int i = 0; i < message.field_count(); ++i) {
    const UnknownField& field = message.field(i);
    if (field.number() == number && field.type() == UnknownField::TYPE_LENGTH_DELIMITED)
      values.emplace_back(field.length_delimited());
  }
  return values;
}

// tf2onnx must be told a frozen graph's ends. They are its placeholders, and the nodes that nothing reads.
std::optional<std::vector<std::string>> frozen_graph_options(std::string_view contents) {
  constexpr int kNodes = 1, kName = 1, kOp = 2, kInputs = 3;  // of GraphDef and NodeDef
  UnknownFieldSet graph;
  if (!contents.starts_with('\x0a') || contents.size() > INT_MAX || !mentions(contents, "Placeholder") ||
      !graph.ParseFromArray(contents.data(), static_cast<int>(contents.size()))) {
    return std::nullopt;
  }
  std::vector<std::string> inputs, outputs;
  std::set<std::string, std::less<>> read;
  for (const std::string_view bytes : field_values(graph, kNodes)) {
    UnknownFieldSet node;
    if (!node.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return std::nullopt;
    const std::vector<std::string_view> name = field_values(node, kName), op = field_values(node, kOp);
    if (name.size() != 1 || op.size() != 1) return std::nullopt;
    if (op[0] == "Placeholder") inputs.push_back(fmt::format("{}:0", name[0]));
    const std::vector<std::string_view> sources = field_values(node, kInputs);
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
  std::sort(model.files.begin(), model.files.end());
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
