#include "evaluation/data/coco.h"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "base/text.h"
#include "evaluation/data/readers/sample_files.h"
#include "evaluation/data/readers/unmatched.h"
#include "host/text_file.h"
#include "host/wrong_file.h"

namespace edgewise {
namespace {

using JsonValue = simdjson::dom::element;
using JsonList = simdjson::dom::array;

// The value lives as long as the parser.
Result<JsonValue> parse_json(simdjson::dom::parser& parser, std::string_view contents) {
  if (auto error = diagnose_wrong_file(contents)) return *error;
  JsonValue root;
  if (!parser.parse(contents.data(), contents.size()).get(root)) return root;
  const std::string text = EW_TRY(decode_text(contents));  // it may be in another encoding
  const std::string_view trimmed = trim_blanks(text);
  const simdjson::error_code error = parser.parse(trimmed.data(), trimmed.size()).get(root);
  if (!error) return root;
  return invalid("is not valid JSON ({})", simdjson::error_message(error))
      .hint("it may be cut short, or hold a NaN or a comment");
}

// Some labelling tools write numbers as text.
std::optional<double> as_number(JsonValue value) {
  double number = 0;
  bool flag = false;
  std::string_view text;
  if (!value.get(number)) return number;
  if (!value.get(flag)) return flag;
  const std::optional<double> parsed = value.get(text) ? std::nullopt : parse_number<double>(text);
  return parsed && std::isfinite(*parsed) ? parsed : std::nullopt;
}

std::optional<double> find_number(JsonValue object, std::string_view key) {
  JsonValue value;
  return object[key].get(value) ? std::nullopt : as_number(value);
}

Result<double> number_at(JsonValue object, std::string_view key) {
  const std::optional<double> number = find_number(object, key);
  return number ? Result(*number) : invalid("'{}' is missing, or is no number", key);
}

Result<int64_t> integer_at(JsonValue object, std::string_view key) {
  if (int64_t exact = 0; !object[key].get(exact)) return exact;
  const double number = EW_TRY(number_at(object, key));
  if (number != std::floor(number) || std::abs(number) > 1e15)
    return invalid("'{}' is {}, which is no whole number", key, number);
  return static_cast<int64_t>(number);
}

std::string text_at(JsonValue object, std::string_view key) {
  std::string_view text;
  return object[key].get(text) ? "" : std::string(text);
}

Result<ImageId> id_at(JsonValue object, std::string_view key) {
  if (std::string text = text_at(object, key); !text.empty()) return ImageId(std::move(text));
  return ImageId(EW_TRY(integer_at(object, key)));
}

std::string id_text(const ImageId& id) {
  return std::holds_alternative<int64_t>(id) ? std::to_string(std::get<int64_t>(id))
                                             : "'" + std::get<std::string>(id) + "'";
}

Result<Box> box_at(JsonValue object) {
  JsonList list;
  std::array<double, 4> numbers{};
  size_t count = 0;
  if (!object["bbox"].get(list) && list.size() == numbers.size()) {
    for (const JsonValue item : list) {
      if (const std::optional<double> number = as_number(item)) numbers[count++] = *number;
    }
  }
  if (count != numbers.size())
    return invalid("'bbox' is missing, or is not four numbers").hint("write [x, y, width, height]");
  return Box{numbers[0], numbers[1], numbers[2], numbers[3]};
}

// Calls `read` on each item, and says in an error which it was.
template <class Read>
Result<void> read_items(JsonList list, std::string_view name, const Read& read) {
  int64_t index = 0;
  for (const JsonValue item : list) {
    const Result<void> done = read(item);
    if (!done.ok()) return done.error().within("{}[{}]", name, index);
    ++index;
  }
  return {};
}

Result<int32_t> image_index_of(JsonValue object, const GroundTruth& ground_truth) {
  const ImageId id = EW_TRY(id_at(object, "image_id"));
  const auto found = std::ranges::lower_bound(ground_truth.images, id, {}, &AnnotatedImage::id);
  if (found != ground_truth.images.end() && found->id == id)
    return static_cast<int32_t>(found - ground_truth.images.begin());
  return invalid("image {} is not among the annotations' images", id_text(id))
      .hint("check that they belong together");
}

std::optional<int32_t> category_of(int64_t id, const GroundTruth& ground_truth) {
  const auto found = std::ranges::lower_bound(ground_truth.category_ids, id);
  if (found == ground_truth.category_ids.end() || *found != id) return std::nullopt;
  return static_cast<int32_t>(found - ground_truth.category_ids.begin());
}

Result<CocoAnnotations> read_images(JsonList list) {
  std::map<ImageId, std::pair<AnnotatedImage, std::string>> images;
  EW_TRY(read_items(list, "images", [&](JsonValue image) -> Result<void> {
    AnnotatedImage annotated;
    annotated.id = EW_TRY(id_at(image, "id"));
    if (find_number(image, "width") > 0 && find_number(image, "height") > 0) {
      annotated.width = EW_TRY(integer_at(image, "width"));
      annotated.height = EW_TRY(integer_at(image, "height"));
    }
    std::string file = text_at(image, "file_name");
    std::replace(file.begin(), file.end(), '\\', '/');
    if (!images.try_emplace(annotated.id, annotated, std::move(file)).second)
      return invalid("id {} is given twice", id_text(annotated.id));
    return {};
  }));
  CocoAnnotations coco;
  for (auto& [id, image] : images) {
    coco.ground_truth.images.push_back(std::move(image.first));
    coco.files.push_back(std::move(image.second));
  }
  return coco;
}

Result<void> read_categories(JsonList list, GroundTruth& ground_truth) {
  std::map<int64_t, std::string> names;
  EW_TRY(read_items(list, "categories", [&](JsonValue category) -> Result<void> {
    const int64_t id = EW_TRY(integer_at(category, "id"));
    return names.emplace(id, text_at(category, "name")).second ? Result<void>()
                                                               : invalid("id {} is given twice", id);
  }));
  for (const auto& [id, name] : names) {
    ground_truth.category_ids.push_back(id);
    ground_truth.names.push_back(name);
  }
  return {};
}

Result<void> read_object(JsonValue annotation, GroundTruth& ground_truth) {
  const int32_t image = EW_TRY(image_index_of(annotation, ground_truth));
  const int64_t id = EW_TRY(integer_at(annotation, "category_id"));
  const std::optional<int32_t> category = category_of(id, ground_truth);
  if (!category) return invalid("category {} is not listed under 'categories'", id);
  const Box box = EW_TRY(box_at(annotation));
  ground_truth.images[image].objects.push_back(
      {box, find_number(annotation, "area").value_or(box.width * box.height), *category,
       find_number(annotation, "iscrowd").value_or(0) != 0});
  return {};
}

Result<CocoAnnotations> parse_annotations(std::string_view contents) {
  simdjson::dom::parser parser;
  const JsonValue root = EW_TRY(parse_json(parser, contents));
  JsonList images, categories, objects;
  if (root["images"].get(images) || root["categories"].get(categories) || images.size() == 0) {
    return invalid("is not COCO annotations, which list 'images' and 'categories'")
        .hint("{}", root.is_array() ? "a file of results goes to --detections"
                                    : "name a file such as instances_val2017.json");
  }
  CocoAnnotations coco = EW_TRY(read_images(images));
  EW_TRY(read_categories(categories, coco.ground_truth));
  if (root["annotations"].get(objects)) return coco;
  coco.ground_truth.kind = GroundTruth::Kind::kBoxes;
  EW_TRY(read_items(objects, "annotations",
                    [&](JsonValue item) { return read_object(item, coco.ground_truth); }));
  return coco;
}

Result<CocoResults> parse_results(std::string_view contents, const GroundTruth& ground_truth) {
  simdjson::dom::parser parser;
  const JsonValue root = EW_TRY(parse_json(parser, contents));
  JsonList list;
  if (root.get(list) && root["annotations"].get(list))
    return invalid("is not COCO results")
        .hint("write a list of objects with image_id, category_id, bbox and score");
  CocoResults results;
  results.detections.reserve(list.size());
  int64_t lowest = INT64_MAX, highest = INT64_MIN;
  EW_TRY(read_items(list, "results", [&](JsonValue item) -> Result<void> {
    const int32_t image = EW_TRY(image_index_of(item, ground_truth));
    const int64_t id = EW_TRY(integer_at(item, "category_id"));
    lowest = std::min(lowest, id);
    highest = std::max(highest, id);
    const std::optional<int32_t> category = category_of(id, ground_truth);
    const Box box = EW_TRY(box_at(item));
    const double score = EW_TRY(number_at(item, "score"));
    if (category) results.detections.push_back({image, *category, box, score});
    results.of_unknown_categories += !category;
    return {};
  }));
  // Class indices that happen to be ids would be scored as other categories.
  if (lowest == 0 && highest < std::ssize(ground_truth.category_ids) && !category_of(0, ground_truth)) {
    return invalid(
               "its category ids run from 0 to {}, as class indices do, and the annotations have no category "
               "0",
               highest)
        .hint("write the annotations' id for each class");
  }
  return results;
}

bool is_json_file(const FileBytes& file) {
  const Result<std::string> start = decode_text(file.text().substr(0, 8));
  return start.ok() && is_json(*start);
}

// Finds the annotations of a folder of images, in COCO's own layout or in a labelling tool's export.
std::vector<Path> annotations_near(const Path& given) {
  const Path folder = std::filesystem::absolute(given / "").lexically_normal().parent_path();
  const std::string own = "annotations/instances_" + folder.filename().string() + ".json";
  for (const Path& path : {folder / "_annotations.coco.json", folder.parent_path() / own,
                           folder.parent_path().parent_path() / own}) {
    if (is_file(path)) return {path};
  }
  std::vector<Path> found;
  for (const std::string& name : names_in_folder(given / "annotations")) {
    if (name.starts_with("instances_") && extension_of(name) == ".json")
      found.push_back(given / "annotations" / name);
  }
  std::ranges::sort(found);
  return found;
}

Result<Path> find_images(const OpenedSource& source, const Path& annotations,
                         const std::vector<std::string>& files) {
  // instances_val_small.json is of val_small, and person_keypoints_val2017.json of val2017.
  const std::string stem = annotations.stem(), split = stem.substr(stem.find('_') + 1),
                    last = stem.substr(stem.rfind('_') + 1);
  std::vector<Path> places;
  if (source.is_folder) places.push_back(source.path);
  for (const Path& root : {annotations.parent_path(), annotations.parent_path() / ".."})
    places.insert(places.end(), {root / split, root / "images" / split, root / last, root / "images" / last,
                                 root / "images", root});
  for (const Path& place : places) {
    const auto is_there = [&](const std::string& file) { return is_file(place / file); };
    if (is_folder(place / ".") &&
        std::ranges::any_of(std::span(files).first(std::min<size_t>(files.size(), 100)), is_there))
      return place.lexically_normal();
  }
  return invalid("{}: its images, such as '{}', were not found", annotations.string(), files[0])
      .hint("give their folder as the data, and this file as --labels");
}

}  // namespace

Result<CocoAnnotations> read_coco_annotations(const Path& path) {
  return parse_file(path, parse_annotations);
}

Result<CocoResults> read_coco_results(const Path& path, const GroundTruth& ground_truth) {
  return parse_file(path, [&](std::string_view text) { return parse_results(text, ground_truth); });
}

std::span<const int64_t> coco_category_ids() {
  static const std::vector<int64_t> ids = [] {
    std::vector<int64_t> all(90);
    std::iota(all.begin(), all.end(), 1);
    for (const int64_t unused : {12, 26, 29, 30, 45, 66, 68, 69, 71, 83}) std::erase(all, unused);
    return all;
  }();
  return ids;
}

ImageId image_id_of(const Path& file) {
  const std::optional<int64_t> number = parse_number<int64_t>(file.stem().native());
  return number ? ImageId(*number) : ImageId(file.stem().string());
}

bool is_coco(const OpenedSource& source) {
  if (!source.is_folder)
    return extension_of(source.path) == ".json" || (!is_raw(source) && is_json_file(source.file));
  if (source.labels.empty()) return source.wants_labels && !annotations_near(source.path).empty();
  const Result<FileBytes> labels = FileBytes::open(source.labels);
  return labels.ok() && is_json_file(*labels);
}

Opened open_coco(const OpenedSource& source) {
  if (!source.is_folder && !source.labels.empty())
    return invalid("{}: holds its own labels", source.path.string())
        .hint("leave out --labels")
        .about("labels");
  const std::vector<Path> found = !source.is_folder       ? std::vector{source.path}
                                  : source.labels.empty() ? annotations_near(source.path)
                                                          : std::vector{source.labels};
  if (found.size() > 1) {
    return invalid("{}: it has several sets of annotations ({})", source.path.string(),
                   join(found, [](const Path& path) { return path.filename().string(); }))
        .hint("name one of those files as the data");
  }
  CocoAnnotations coco = EW_TRY(read_coco_annotations(found[0]).about(source.labels_option));
  const Path folder = EW_TRY(find_images(source, found[0], coco.files));
  SampleFiles files{folder, std::move(coco.files), found, std::move(coco.ground_truth)};
  if (source.wants_labels && files.ground_truth.kind == GroundTruth::Kind::kBoxes)
    files.warnings = compare_with_folder(files.names, folder, Search::kBesideListed, found[0]);
  return open_sample_files(source, std::move(files));
}

}  // namespace edgewise
