// YOLO's labels: a text file for each image, with a line for each object. An image without one is empty.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/text.h"
#include "evaluation/data/coco.h"
#include "evaluation/data/readers/label_list.h"
#include "evaluation/data/readers/sample_files.h"
#include "evaluation/data/readers/unmatched.h"
#include "host/text_file.h"
#include "host/yaml_file.h"

namespace edgewise {
namespace {

constexpr int32_t kMaxYoloClasses = 1 << 20;

// The class, and then a box's centre and size or the corners of a polygon, as fractions of the image.
Result<Object> parse_object(std::string line) {
  std::replace_if(
      line.begin(), line.end(), [](char c) { return c == '\t' || c == ',' || c == ';'; }, ' ');
  std::vector<std::string> fields = split_fields(line, ' ');
  std::erase(fields, "");
  const std::optional<int32_t> category = parse_class_index(fields[0]);
  std::vector<double> numbers;
  for (const std::string& field : std::span(fields).subspan(1))
    numbers.push_back(parse_number<double>(field).value_or(NAN));
  if (!category || *category >= kMaxYoloClasses || numbers.size() < 4 || numbers.size() % 2 != 0)
    return invalid("expected a class index and four numbers, or an outline")
        .hint("write `class x y width height`");
  if (!std::ranges::all_of(numbers, [](double x) { return x >= -0.01 && x <= 1.01; }))
    return invalid("its numbers are not all from 0 to 1")
        .hint("write fractions of the image's size, with a decimal point");
  if (numbers.size() == 4)
    return Object{
        {numbers[0] - numbers[2] / 2, numbers[1] - numbers[3] / 2, numbers[2], numbers[3]}, 0, *category};
  double left = 1, top = 1, right = 0, bottom = 0;
  for (size_t i = 0; i < numbers.size(); i += 2) {
    left = std::min(left, numbers[i]);
    right = std::max(right, numbers[i]);
    top = std::min(top, numbers[i + 1]);
    bottom = std::max(bottom, numbers[i + 1]);
  }
  return Object{{left, top, right - left, bottom - top}, 0, *category};
}

Result<std::vector<Object>> parse_objects(std::string_view contents) {
  const std::string text = EW_TRY(decode_text(contents));
  std::vector<Object> objects;
  int64_t number = 0;
  for (const std::string_view line : split_lines(text)) {
    ++number;
    if (is_blank_row(line) || trim_blanks(line).starts_with('#')) continue;
    objects.push_back(EW_TRY(parse_object(std::string(trim_blanks(line))).within("line {}", number)));
  }
  return objects;
}

// A duplicate would count as a missed object. Like Ultralytics, this compares the class and the box in
// float32.
int64_t drop_duplicates(std::vector<Object>& objects) {
  std::set<std::tuple<int32_t, float, float, float, float>> seen;
  return std::erase_if(objects, [&](const Object& object) {
    const Box& box = object.box;
    return !seen.emplace(object.category, box.x + box.width / 2, box.y + box.height / 2, box.width,
                         box.height)
                .second;
  });
}

// images/val has labels/val. Empty where no folder on the way is called `images`.
Path labels_folder_of(const Path& images) {
  std::string path = (std::filesystem::absolute(images) / "").lexically_normal();
  const size_t at = path.rfind("/images/");
  return at == std::string::npos ? "" : path.replace(at, 8, "/labels/");
}

// Whether any of the first images has a text file of its name beside it.
bool has_labels_beside_images(const Path& folder) {
  constexpr int kMaxEntries = 200;
  std::error_code error;
  int entries = 0;
  for (std::filesystem::directory_iterator entry(folder, error), end;
       !error && entry != end && entries < kMaxEntries; entry.increment(error), ++entries) {
    if (is_image_name(entry->path().native()) && is_file(Path(entry->path()).replace_extension(".txt")))
      return true;
  }
  return false;
}

struct YoloSplit {
  Path images;  // a folder, or a list of files
  Path labels;  // a folder; empty for the default places
  ClassList classes;
};

// Reads Ultralytics' data.yaml. Its paths are often those of another machine, or start with a stray "../".
Result<YoloSplit> parse_description(const OpenedSource& source, const char* key) {
  const YAML::Node root = EW_TRY(parse_yaml(source.file.text(), 16 << 20));
  if (!member_of(root, "kpt_shape").IsNull() && source.wants_labels)
    return unsupported("labels with keypoints are not supported");
  const YAML::Node listed = member_of(root, key),
                   part_node = listed.IsSequence() && listed.size() == 1 ? listed[0] : listed;
  if (!part_node.IsScalar()) return invalid("`{}` must name one folder or list of images", key);
  YoloSplit split{.labels = source.labels, .classes = source.classes};
  if (source.classes_file.empty() && !member_of(root, "names").IsNull())
    split.classes = EW_TRY(ClassList::of(member_of(root, "names"), source.path));
  const std::string& part = part_node.Scalar();
  const Path here = source.path.parent_path(), base = here / member_of(root, "path").Scalar();
  for (const Path& path : {base / part, here / part, here / part.substr(part.starts_with("../") ? 3 : 0)}) {
    if (split.images.empty() && (is_folder(path) || is_file(path))) split.images = path.lexically_normal();
  }
  if (split.images.empty())
    return invalid("its images, {}, were not found", (base / part).string())
        .hint("correct `path` or `{}`", key);
  return split;
}

Result<YoloSplit> find_yolo_split(const OpenedSource& source) {
  if (!source.is_folder) {
    Result<YoloSplit> training = parse_description(source, "train");
    return source.prefers_training && training.ok() ? training : parse_description(source, "val");
  }
  const bool is_root = source.labels.empty() && is_folder(source.path / "images");
  YoloSplit split{is_root ? source.path / "images" : source.path, source.labels, source.classes};
  if (is_root && is_folder(split.images / "train"))
    return invalid("it holds images for training too")
        .hint("name one split, such as {}", (split.images / "val").string());
  if (split.classes.empty())
    split.classes =
        EW_TRY(ClassList::find_in(split.labels.empty() ? labels_folder_of(split.images) : split.labels));
  return split;
}

Result<void> name_categories(GroundTruth& ground_truth, const ClassList& classes,
                             const std::vector<Path>& files) {
  int32_t count = static_cast<int32_t>(classes.names().size());
  for (size_t i = 0; i < files.size(); ++i) {
    for (const Object& object : ground_truth.images[i].objects) {
      if (object.category >= count && !classes.empty())
        return invalid("{}: it has class {}, but {} names {}", files[i].string(), object.category,
                       classes.path().string(), count);
      count = std::max(count, object.category + 1);
    }
  }
  ground_truth.names = classes.names();
  ground_truth.category_ids.resize(count);
  std::iota(ground_truth.category_ids.begin(), ground_truth.category_ids.end(), 0);
  return {};
}

// `used` are the label files of `images`. A list may take only some of a folder's images, and the other
// images' label files are not counted.
NameCounter labels_without_image(const YoloSplit& split, const Path& folder,
                                 const std::vector<std::string>& images, const std::vector<Path>& used) {
  const bool is_list = !is_folder(split.images);
  std::set<Path> parts;  // the subfolders to search
  for (const std::string& image : images) parts.insert(is_list ? Path(image).parent_path() : Path());
  std::set<Path> known;
  for (const Path& file : used) {
    if (!file.empty()) known.insert(std::filesystem::absolute(file).lexically_normal());
  }
  NameCounter orphans;
  for (const Path& part : parts) {
    std::set<Path> stems;
    for_each_file(folder / part, !is_list, [&](Path name) {
      if (is_image_name(name.native())) stems.insert(name.replace_extension());
    });
    std::set<Path> places = {split.labels / part};
    if (split.labels.empty()) places = {folder / part, labels_folder_of(folder / part)};
    places.erase(Path());
    for (const Path& place : places) {
      for_each_file(place, !is_list, [&](const Path& name) {
        const Path path = std::filesystem::absolute(place / name).lexically_normal();
        const bool has_image = name.extension() == ".txt" && stems.contains(Path(name).replace_extension());
        // Text files of other kinds, such as a list of classes, lie among the labels.
        if (extension_of(name) == ".txt" && !has_image && !known.contains(path) &&
            parse_file(path, parse_objects).ok())
          orphans.add(name.string());
      });
    }
  }
  return orphans;
}

// An image without a file is a background, unless there are as many files without an image.
Result<std::vector<std::string>> check_matches(const YoloSplit& split, const Path& folder,
                                               const std::vector<std::string>& images,
                                               const std::vector<Path>& files) {
  NameCounter unlabelled;
  for (size_t i = 0; i < images.size(); ++i) {
    if (files[i].empty()) unlabelled.add(images[i]);
  }
  const NameCounter orphans = labels_without_image(split, folder, images, files);
  const int64_t matched = std::ssize(images) - unlabelled.count;
  if (std::min(orphans.count, unlabelled.count) > matched) {
    return invalid("{} of {} images have no label file ({}), and {} label file{} no image ({})",
                   unlabelled.count, images.size(), unlabelled.examples(), orphans.count,
                   orphans.count == 1 ? " matches" : "s match", orphans.examples())
        .hint("give each label file its image's name, with .txt in place of the extension");
  }
  if (matched == 0)
    return invalid("no image has a file of labels")
        .hint("name their folder with --labels, or give --no-labels");
  std::vector<std::string> warnings;
  unlabelled.warn(warnings, "image has no label file, and is scored as empty",
                  "images have no label file, and are scored as empty");
  orphans.warn(warnings, "label file matches no image", "label files match no image");
  return warnings;
}

}  // namespace

bool is_yolo(const OpenedSource& source) {
  if (!source.is_folder) return is_yaml_name(source.path);
  if (!source.labels.empty()) return is_folder(source.labels);
  return source.wants_labels &&
         ((is_folder(source.path / "images") && is_folder(source.path / "labels")) ||
          is_folder(labels_folder_of(source.path)) || has_labels_beside_images(source.path));
}

Opened open_yolo(const OpenedSource& source) {
  const YoloSplit split = EW_TRY(find_yolo_split(source).within("{}", source.path.string()));
  const Path folder = is_folder(split.images) ? split.images : split.images.parent_path();
  std::vector<std::string> images;
  if (is_folder(split.images)) {
    images = EW_TRY(find_sample_files(folder));
  } else {
    images = EW_TRY(parse_file(split.images, [&](std::string_view text) {
               return parse_label_list(text, folder);
             })).files;
  }
  if (!source.wants_labels) return open_sample_files(source, {folder, std::move(images), {source.path}});

  GroundTruth ground_truth{.kind = GroundTruth::Kind::kBoxes, .is_yolo = true};
  std::vector<Path> files;
  NameCounter duplicates;
  for (const std::string& image : images) {
    const Path name = Path(image).replace_extension(".txt"), beside = folder / name;
    const Path apart =
        split.labels.empty() ? labels_folder_of(beside.parent_path()) / name.filename() : split.labels / name;
    files.push_back(apart.has_parent_path() && is_file(apart) ? apart
                    : split.labels.empty() && is_file(beside) ? beside
                                                              : Path());
    ground_truth.images.push_back({image_id_of(image)});
    if (files.back().empty()) continue;
    ground_truth.images.back().objects =
        EW_TRY(parse_file(files.back(), parse_objects).about(source.labels_option));
    duplicates.add(name.string(), drop_duplicates(ground_truth.images.back().objects));
  }
  std::vector<std::string> warnings = EW_TRY(check_matches(split, folder, images, files)
                                                 .within("{}", source.path.string())
                                                 .about(source.labels_option));
  duplicates.warn(warnings, "duplicate label row was dropped", "duplicate label rows were dropped");
  EW_TRY(name_categories(ground_truth, split.classes, files));
  files.push_back(source.path);
  return open_sample_files(
      source, {folder, std::move(images), std::move(files), std::move(ground_truth), std::move(warnings)});
}

}  // namespace edgewise
