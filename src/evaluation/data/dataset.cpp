#include "evaluation/data/dataset.h"

#include "base/text.h"
#include "evaluation/data/readers/readers.h"
#include "host/image/codecs.h"
#include "host/wrong_file.h"

namespace edgewise {
namespace {

struct DataFormat {
  std::string_view name;
  bool (*recognises)(const OpenedSource& source);
  Opened (*open)(const OpenedSource& source);
  bool takes_labels_file;
};

// The first row that recognises a source opens it, so the formats with the surest signatures come first.
constexpr DataFormat kDataFormats[] = {
    {"Arrow or Parquet shards", is_shards, open_shards, false},
    {"COCO annotations", is_coco, open_coco, true},
    {"a YOLO dataset", is_yolo, open_yolo, true},
    {"a folder", [](const OpenedSource& source) { return source.is_folder; }, open_folder, true},
    {"NumPy arrays", is_numpy, open_numpy, true},
    {"a CIFAR binary batch", is_cifar, open_cifar, false},
    {"raw tensors (.bin or .raw)", is_raw, open_raw, true},
    {"IDX images", is_idx, open_idx, true},
    {"a label list", is_sample_list, open_sample_list, false},
};

Error unknown_data_format(const FileBytes& file) {
  if (auto error = diagnose_wrong_file(file.text())) return *error;
  if (is_image_file(file.bytes())) return invalid("is a single image").hint("name its folder");
  return invalid("is in no known data format, or is cut short")
      .hint("give one of: {}; save text as UTF-8",
            join(kDataFormats, [](const DataFormat& format) { return format.name; }));
}

Result<OpenedSource> open_source(const DataSource& source) {
  OpenedSource opened{source, is_folder(source.path)};
  if (!opened.is_folder) opened.file = EW_TRY(FileBytes::open(ArrayPath::of(source.path).file));
  if (!source.labels.empty()) opened.labels_option = "labels";
  if (!source.wants_labels) return opened;
  opened.classes = EW_TRY(source.classes_file.empty()
                              ? ClassList::find_in(opened.is_folder ? source.path : source.path.parent_path())
                              : ClassList::read(source.classes_file).about("classes"));
  return opened;
}

}  // namespace

Result<DatasetPtr> open_dataset(const DataSource& source) {
  const OpenedSource opened = EW_TRY(open_source(source));
  for (const DataFormat& format : kDataFormats) {
    if (!format.recognises(opened)) continue;
    if (!source.labels.empty() && !format.takes_labels_file) {
      return invalid("{}: is {}, which holds its own labels", source.path.string(), format.name)
          .hint("leave out --labels")
          .about("labels");
    }
    if (!source.label_column.empty() && format.open != open_shards)
      return invalid("{}: is {}, which has no columns", source.path.string(), format.name)
          .hint("leave out --label-column")
          .about("label-column");
    Dataset dataset = EW_TRY(format.open(opened));
    if (!source.wants_labels) dataset.ground_truth.kind = GroundTruth::Kind::kNone;
    dataset.files = [of_samples = dataset.files, classes = opened.classes.path()] {
      std::vector<Path> paths = of_samples();
      paths.push_back(classes);
      std::erase(paths, Path());
      return paths;
    };
    dataset.listed_classes = std::ssize(opened.classes.names());
    return std::make_shared<const Dataset>(std::move(dataset));
  }
  return unknown_data_format(opened.file).within("{}", source.path.string());
}

}  // namespace edgewise
