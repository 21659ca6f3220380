#include "compiler/formats/wrong_file.h"

#include "engine/plan/plan_file.h"

namespace edgewise::formats {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view bytes, what, remedy;
};

constexpr std::string_view kExportFromTorch = "load it in PyTorch and write the model with torch.onnx.export";
constexpr std::string_view kDownloadRaw = "download the file itself, not the page that shows it";

constexpr Signature kSignatures[] = {
    {0, "version https://git-lfs", "a Git LFS pointer", "run `git lfs pull` to fetch the real file"},
    {0, "\x80\x02", "a PyTorch checkpoint or another pickle", kExportFromTorch},
    {0, "\x80\x03", "a PyTorch checkpoint or another pickle", kExportFromTorch},
    {0, "\x80\x04", "a PyTorch checkpoint or another pickle", kExportFromTorch},
    {0, "\x80\x05", "a PyTorch checkpoint or another pickle", kExportFromTorch},
    {0, "\x1f\x8b", "compressed with gzip", "unpack it first"},
    {0, "\x93NUMPY", "a NumPy array", "name the model first, and pass arrays with --input"},
    {0, "<!DOCTYPE", "a web page", kDownloadRaw},
    {0, "<!doctype", "a web page", kDownloadRaw},
    {0, "<html", "a web page", kDownloadRaw},
    {5, "\0\0\0{\""sv, "a safetensors file, which holds weights and no graph", kExportFromTorch},
};

Error is_not_a_model(std::string_view what, std::string_view remedy) {
  return invalid("it is {}, not an ONNX model", what).hint("{}", remedy);
}

}  // namespace

std::optional<Error> recognize_other_file(std::string_view contents) {
  if (contents.empty()) return invalid("the file is empty").hint("export or download the model again");
  if (is_plan_file(bytes_of(contents)))
    return is_not_a_model("a compiled plan", "name the model that it was made from");
  if (contents.starts_with("PK\x03\x04")) {
    const bool is_checkpoint = contents.find("data.pkl") != std::string_view::npos;
    return is_checkpoint ? is_not_a_model("a PyTorch checkpoint", kExportFromTorch)
                         : is_not_a_model("a zip archive, perhaps a PyTorch checkpoint",
                                          "unpack it, or export the model as ONNX");
  }
  for (const Signature& signature : kSignatures) {
    if (contents.size() > signature.offset &&
        contents.substr(signature.offset).starts_with(signature.bytes)) {
      return is_not_a_model(signature.what, signature.remedy);
    }
  }
  return std::nullopt;
}

}  // namespace edgewise::formats
