#include <algorithm>

#include "base/text.h"
#include "compiler/formats/caffe/caffe.h"

namespace edgewise::caffe {
namespace {

constexpr std::string_view kNetwork = ".prototxt", kWeights = ".caffemodel";

// The file of the same stem, or else the only one of its kind.
Result<Path> find_other_file(const Path& path, std::string_view extension) {
  std::vector<std::string> names;
  for (const Path name : names_in_folder(path.has_parent_path() ? path.parent_path() : ".")) {
    if (extension_of(name) != extension) continue;
    if (name.stem() == path.stem()) return path.parent_path() / name;
    if (!name.string().starts_with('.')) names.push_back(name.string());  // macOS leaves hidden copies
  }
  if (names.size() == 1) return path.parent_path() / names[0];
  std::ranges::sort(names);
  const Error failure =
      names.empty() ? invalid("a Caffe model is two files, and no {} lies beside this one", extension)
                    : invalid("several files could be the other half of this Caffe model: {}", join(names));
  return failure.hint("put the right one beside it as {}{}", path.stem().string(), extension);
}

}  // namespace

bool is_caffe_file(const Path& path) {
  return extension_of(path) == kNetwork || extension_of(path) == kWeights;
}

Result<Path> translate_pair(const Path& path, std::string_view contents, const Path& weights,
                            onnx::ModelProto& model) {
  const bool is_network = !weights.empty() || extension_of(path) == kNetwork;
  Path other_file =
      !weights.empty() ? weights : EW_TRY(find_other_file(path, is_network ? kWeights : kNetwork));
  const FileBytes other_bytes = EW_TRY(FileBytes::open(other_file));
  EW_TRY((is_network ? translate(contents, other_bytes.text(), model)
                     : translate(other_bytes.text(), contents, model))
             .within("read with {}", other_file.filename().string()));
  return other_file;
}

}  // namespace edgewise::caffe
