// A dataset's class labels or box annotations.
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
  double area = 0;       // COCO's is that of the segmentation mask, and decides small, medium or large
  int32_t category = 0;  // an index into GroundTruth::category_ids
  bool is_crowd = false;
};

// COCO's ids are numbers, and other datasets' are often names.
using ImageId = std::variant<int64_t, std::string>;

// The annotations of one image.
struct AnnotatedImage {
  ImageId id;
  int64_t width = 0, height = 0;  // 0 where the labels do not say
  std::vector<Object> objects;
};

struct GroundTruth {
  enum class Kind { kNone, kClasses, kBoxes };

  Kind kind = Kind::kNone;
  std::vector<int32_t> labels;         // for each sample; never negative
  std::vector<AnnotatedImage> images;  // for each sample; without objects in COCO's test sets
  std::vector<std::string> names;      // by label or by category, as far as they are known
  std::vector<int64_t> category_ids;   // ascending
  // The labels were written as class names. If `names` is empty, those were folders named by numbers.
  bool are_labels_names = false;
  // The class names were numbered in sorted order, which is right only if no class is missing.
  bool is_order_assumed = false;
  // YOLO's labels: boxes are fractions of the image, and the category ids are a model's class indices.
  bool is_yolo = false;
};

}  // namespace edgewise
