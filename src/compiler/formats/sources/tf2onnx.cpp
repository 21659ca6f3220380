#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstring>

#include "base/private_files.h"
#include "compiler/formats/model.h"
#include "compiler/formats/sources/tensorflow.h"
#include "host/python.h"
#include "host/sha256.h"
#include "host/shell.h"

namespace edgewise::formats {
namespace {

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
