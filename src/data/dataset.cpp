#include "data/dataset.h"

#include "base/text.h"
#include "data/codecs.h"
#include "data/gzip.h"
#include "data/readers.h"
#include "data/wrong_file.h"

namespace edgewise {
namespace {

struct DataFormat {
  std::string_view name;
  bool (*recognises)(const OpenedSource& source);
  Result<DatasetPtr> (*open)(const OpenedSource& source);
  bool takes_labels_file;
};

// The first row that recognises a source opens it, so those with the surest signs come first.
constexpr DataFormat kDataFormats[] = {
    {"a folder of images", is_image_folder, open_image_folder, true},
    {"IDX images", is_idx, open_idx, true},
    {"a CIFAR binary batch", is_cifar, open_cifar, false},
    {"a label list", is_image_list, open_image_list, false},
};

Error unknown_data_format(std::span<const std::byte> file) {
  if (is_image_file(file)) return invalid("is a single image").hint("name its folder");
  if (is_gzip(file)) return invalid("is a gzip file without readable IDX data").hint("unpack it first");
  return invalid("is in no known data format, or is cut short")
      .hint("give one of: {}", join(kDataFormats, [](const DataFormat& format) { return format.name; }));
}

}  // namespace

Result<DatasetPtr> open_dataset(const DataSource& source) {
  std::error_code not_a_folder;
  OpenedSource opened{source, std::filesystem::is_directory(source.path, not_a_folder)};
  if (!opened.is_folder) {
    opened.file = EW_TRY(FileBytes::open(source.path));
    if (auto error = diagnose_wrong_file(opened.file.text()))
      return error->within("{}", source.path.string());
  }
  for (const DataFormat& format : kDataFormats) {
    if (!format.recognises(opened)) continue;
    if (!source.labels.empty() && !format.takes_labels_file) {
      return invalid("{}: is {}, which holds its own labels", source.path.string(), format.name)
          .hint("leave out --labels");
    }
    return format.open(opened);
  }
  return unknown_data_format(opened.file.bytes()).within("{}", source.path.string());
}

Result<void> require_labels(const Dataset& dataset, const DataSource& source) {
  if (dataset.labelled()) return {};
  return invalid("{}: the samples have no labels, which scoring needs", source.path.string())
      .hint("name their file with --labels: for images, lines such as `cat.jpg 3`; for IDX, the idx1 file");
}

}  // namespace edgewise
