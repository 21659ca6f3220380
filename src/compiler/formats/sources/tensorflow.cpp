#include "compiler/formats/sources/tensorflow.h"

#include <fmt/format.h>

#include <unistd.h>
#include <algorithm>
#include <cctype>
#include <cstring>
#include <set>

#include "base/private_files.h"
#include "compiler/formats/model.h"
#include "compiler/formats/wire.h"
#include "host/python.h"
#include "host/sha256.h"
#include "host/shell.h"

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

using Words = std::vector<std::string>;

constexpr std::string_view kConvertedOpset = "17";

// "model.onnx" for model.tflite, and for a folder called model.
Path converted_name(const TensorFlowModel& model) {
  std::error_code ignored;
  Path path = std::filesystem::absolute(model.path, ignored).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  return (model.flag == "--saved-model" ? path.filename() : path.stem()) += ".onnx";
}

Words conversion_arguments(const TensorFlowModel& model, const Path& output) {
  const auto operand = [](const Path& path) {
    return (path.string().starts_with('-') ? "./" : "") + path.string();
  };
  Words words = {"-m", "tf2onnx.convert", std::string(model.flag), operand(model.path)};
  words.insert(words.end(), model.options.begin(), model.options.end());
  words.insert(words.end(), {"--opset", std::string(kConvertedOpset), "--output", operand(output)});
  return words;
}

std::string for_a_shell(const Words& words) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) || (c && std::strchr("_-./:,=+@", c)); };
  std::string line;
  for (const std::string& word : words) {
    line += line.empty() ? "" : " ";
    line += std::ranges::all_of(word, is_plain) ? word : shell_word(word);
  }
  return line;
}

Result<std::string> conversion_key(const TensorFlowModel& model) {
  std::string listing = fmt::format("{} {} {}", model.flag, fmt::join(model.options, " "), kConvertedOpset);
  for (const Path& file : model.files) {
    listing += fmt::format("\n{} {}", EW_TRY(sha256_of(EW_TRY(FileBytes::open(file)).text())),
                           file.lexically_relative(model.path).string());
  }
  return sha256_of(listing);
}

Result<void> run_conversion(const TensorFlowModel& model, const Path& output) {
  const std::optional<PythonExit> ended = EW_TRY(run_python(conversion_arguments(model, output)));
  const std::string by_hand = for_a_shell(python_argv(conversion_arguments(model, converted_name(model))));
  if (!ended || ended->lacks("tf2onnx") || ended->lacks("tensorflow")) {
    return unsupported("the model is {}, which needs tf2onnx and TensorFlow to convert", model.kind)
        .hint("`pip install tensorflow tf2onnx` and try again, or convert it elsewhere with: {}", by_hand);
  }
  if (ended->status == 0 && Model::open(output).ok()) return {};
  return device_failure("tf2onnx {}: {}", ended->status == 0 ? "wrote no model" : "failed",
                        ended->last_line())
      .hint("see all its output with: {}", by_hand);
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

Result<Path> converted_path(const TensorFlowModel& model) {
  const Path cache = EW_TRY(cache_folder("converted"));
  return cache / EW_TRY(conversion_key(model)) / converted_name(model);
}

Result<Path> convert_with_tf2onnx(const TensorFlowModel& model, const Progress& progress) {
  const Path path = EW_TRY(converted_path(model)), folder = path.parent_path(),
             partial = folder / fmt::format(".partial-{}.onnx", getpid());
  std::error_code error;
  if (std::filesystem::is_regular_file(path, error)) return path;
  error = create_private_folders(folder);
  Result<void> converted;
  if (!error) {
    progress("Converting with tf2onnx", 0, 1);
    converted = run_conversion(model, partial);
    progress("Converting with tf2onnx", 1, 1);
    make_private(partial);
    if (converted.ok()) std::filesystem::rename(partial, path, error);
  }
  if (error) {
    converted = invalid("{}: cannot write: {}", path.string(), error.message())
                    .hint("set EDGEWISE_CACHE to a folder that is writable and has room");
  }
  if (converted.ok()) return path;
  std::filesystem::remove(partial, error);
  std::filesystem::remove(folder, error);  // only if it is empty
  return converted.error();
}

}  // namespace edgewise::formats
