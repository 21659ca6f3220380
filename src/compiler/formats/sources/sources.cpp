#include "compiler/formats/sources.h"

#include <fmt/format.h>

#include "compiler/formats/sources/download.h"
#include "compiler/formats/sources/tensorflow.h"

namespace edgewise {
namespace {

std::optional<formats::TensorFlowModel> tensorflow_model(const Path& file, const GraphEndpoints& ends) {
  std::optional<formats::TensorFlowModel> model = formats::recognize_tensorflow(file);
  if (!model || model->flag != "--graphdef" || ends.inputs.empty() || ends.outputs.empty()) return model;
  const auto tensors = [](std::vector<std::string> names) {
    for (std::string& name : names) name += name.find(':') == std::string::npos ? ":0" : "";
    return fmt::to_string(fmt::join(names, ","));
  };
  model->options = {"--inputs=" + tensors(ends.inputs), "--outputs=" + tensors(ends.outputs)};
  return model;
}

}  // namespace

Result<LocatedModel> locate_model(const std::string& given, const Progress& progress,
                                  const GraphEndpoints& ends) {
  LocatedModel located{public_name(given), given};
  if (is_url(given)) located.file = EW_TRY(formats::download(given, progress).within("{}", located.name));
  if (const std::optional<formats::TensorFlowModel> model = tensorflow_model(located.file, ends)) {
    located.originals = model->files;
    located.file = EW_TRY(formats::convert_with_tf2onnx(*model, progress).within("{}", located.name));
  }
  return located;
}

// An invalid URL counts too, since its error is immediate.
bool is_cached_locally(const std::string& given, const GraphEndpoints& ends) {
  const Result<Path> file = is_url(given) ? formats::downloaded_path(given) : Path(given);
  if (!file.ok()) return true;
  if (is_url(given) && !is_file(*file)) return false;
  const std::optional<formats::TensorFlowModel> model = tensorflow_model(*file, ends);
  if (!model) return true;
  const Result<Path> converted = formats::converted_path(*model);
  return !converted.ok() || is_file(*converted);
}

}  // namespace edgewise
