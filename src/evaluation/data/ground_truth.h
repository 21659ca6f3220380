// The right answers for a dataset.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace edgewise {

// From the top left corner, in pixels.
struct Box {
  double x = 0, y = 0, width = 0, height = 0;
};

struct Object {
  Box box;
  double area = 0;       // COCO gives that of the object's outline, and sorts objects into sizes by it
  int32_t category = 0;  // an index into GroundTruth::category_ids
  bool is_crowd = false;
};

// COCO's are numbers, and other sets' are often names.
using ImageId = std::variant<int64_t, std::string>;

// What is in one image.
struct AnnotatedImage {
  ImageId id;
  int64_t width = 0, height = 0;  // 0 where the labels do not say
  std::vector<Object> objects;
};

struct GroundTruth {
  enum class Kind { kNone, kClasses, kBoxes };

  Kind kind = Kind::kNone;
  std::vector<int32_t> labels;         // for each sample; never negative
  std::vector<AnnotatedImage> images;  // for each sample. COCO's test sets have them, with no objects
  std::vector<std::string> names;      // by label or by category, as far as they are known
  std::vector<int64_t> category_ids;   // ascending
  // Which were looked up in `names`. Where that is empty, they are folders that have numbers for names.
  bool are_labels_names = false;
  // The labels are the ranks of the names that were found, so they are right only if no class is missing.
  bool is_order_assumed = false;
  // YOLO's labels: boxes are fractions of the image, and the category ids are a model's class indices.
  bool is_yolo = false;
};

}  // namespace edgewise
