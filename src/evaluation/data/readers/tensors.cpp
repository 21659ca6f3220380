// All the samples in one file: NumPy's arrays, or raw elements.
#include <algorithm>

#include "base/text.h"
#include "evaluation/data/readers/label_list.h"
#include "evaluation/data/readers/sample_files.h"

namespace edgewise {
namespace {

// Class indices, or one-hot rows.
Result<LabelTexts> labels_in(const NamedArray& named, int64_t count) {
  if (!named.array.ok()) return named.array.error();
  const NpyArray& array = *named.array;
  const int64_t width = array.type.elements() / count;
  if (width == 0 || (array.type.elements() != count && array.type.shape != Shape{count, width}))
    return invalid("an array of {} is not a label for each of {} samples", format_shape(array.type.shape),
                   count);
  LabelTexts labels;
  for (int64_t row = 0; row < count; ++row) {
    const std::vector<double> values = array.part(row * width, width).to_vector<double>();
    const auto hot = std::ranges::find(values, 1.0);
    const std::string text = width == 1 ? fmt::to_string(values[0]) : std::to_string(hot - values.begin());
    if (!parse_class_index(text) ||
        (width > 1 && (hot == values.end() || std::ranges::count(values, 0.0) != width - 1)))
      return invalid("row {} is neither a class index nor a single 1 among zeros", row);
    labels.add(text);
  }
  return labels;
}

Result<LabelTexts> labels_from(const FileBytes& file, const std::string& key, int64_t count) {
  if (!holds_arrays(file)) return parse_label_column(file.text(), count);
  const std::vector<NamedArray> arrays = EW_TRY(read_arrays(file, key));
  if (arrays.size() > 1)
    return invalid("it holds {} arrays", arrays.size()).hint("pick one, as FILE.npz:NAME");
  return labels_in(arrays[0], count);
}

// Takes the labels out of an .npz file's arrays, if they are there.
std::optional<NamedArray> take_labels(std::vector<NamedArray>& arrays, const std::vector<Port>& inputs) {
  const auto is_labels = [&](const NamedArray& a) {
    const std::string name = lower_case(a.name);
    const bool is_last_unnamed =
        arrays.size() == inputs.size() + 1 && name == fmt::format("arr_{}", inputs.size());
    return (name == "y" || name.starts_with("y_") || name.ends_with("labels") || name.ends_with("targets") ||
            is_label_heading(name) || is_last_unnamed) &&
           std::ranges::count(inputs, a.name, &Port::name) == 0;
  };
  if (arrays.size() < 2 || std::ranges::count_if(arrays, is_labels) != 1) return std::nullopt;
  const NamedArray labels = *std::ranges::find_if(arrays, is_labels);
  std::erase_if(arrays, [&](const NamedArray& a) { return a.name == labels.name; });
  return labels;
}

Opened open_arrays(const OpenedSource& source) {
  const std::string key = ArrayPath::of(source.path).key;
  std::vector<NamedArray> arrays = EW_TRY(read_arrays(source.file, key));
  std::optional<NamedArray> labels = take_labels(arrays, source.inputs);
  for (const char* initial : {"y", "Y"}) {  // x_test has y_test
    if (!lower_case(key).starts_with('x')) break;
    if (const auto paired = read_arrays(source.file, initial + key.substr(1)); paired.ok())
      labels = paired->front();
  }
  Dataset dataset = EW_TRY(ArrayRows::of(arrays, source)).dataset(source, "row");
  if (labels && source.wants_labels && source.labels.empty()) {
    if (!labels->array.ok()) return labels->array.error();
    const LabelTexts texts = EW_TRY(labels_in(*labels, dataset.size()).within("array '{}'", labels->name));
    dataset.ground_truth = EW_TRY(texts.resolve(source.classes));
  }
  return dataset;
}

Opened with_labels(Dataset dataset, const OpenedSource& source) {
  if (source.wants_labels && !source.labels.empty())
    dataset.ground_truth = EW_TRY(read_labels_in_order(source, dataset.size()));
  return dataset;
}

}  // namespace

Result<GroundTruth> read_labels_in_order(const OpenedSource& source, int64_t count) {
  const ArrayPath path = ArrayPath::of(source.labels);
  const FileBytes file = EW_TRY(FileBytes::open(path.file).about("labels"));
  const Result<LabelTexts> labels = labels_from(file, path.key, count);
  return (labels.ok() ? labels->resolve(source.classes) : labels.error())
      .within("{}", source.labels.string())
      .about("labels");
}

bool is_numpy(const OpenedSource& source) { return holds_arrays(source.file); }

Opened open_numpy(const OpenedSource& source) {
  return with_labels(EW_TRY(open_arrays(source).within("{}", source.path.string())), source);
}

// Raw elements have no signature, so the name must say what they are.
bool is_raw(const OpenedSource& source) {
  return is_raw_name(source.path.native()) && !source.inputs.empty() && !source.file.bytes().empty();
}

bool could_be_raw(const OpenedSource& source) {
  return is_raw(source) && count_raw_samples(source.file, source.inputs).ok();
}

Opened open_raw(const OpenedSource& source) {
  const int64_t count =
      EW_TRY(count_raw_samples(source.file, source.inputs).within("{}", source.path.string()));
  return with_labels(ArrayRows::of_bytes(source.file, count).dataset(source, "row"), source);
}

}  // namespace edgewise
