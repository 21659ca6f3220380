// COCO's files of annotations and of results.
#pragma once

#include "base/file.h"
#include "evaluation/data/ground_truth.h"

namespace edgewise {

struct CocoAnnotations {
  GroundTruth ground_truth;  // its images are in the order of their ids, by which COCO breaks ties
  std::vector<std::string> files;
};

struct Detection {
  int32_t image = 0;     // an index into GroundTruth::images
  int32_t category = 0;  // an index into GroundTruth::category_ids
  Box box;
  double score = 0;
};

struct CocoResults {
  std::vector<Detection> detections;
  int64_t of_unknown_categories = 0;  // detections that were left out for that reason
};

// Errors name the file.
Result<CocoAnnotations> read_coco_annotations(const Path& path);
Result<CocoResults> read_coco_results(const Path& path, const GroundTruth& ground_truth);

// The ids of the 80 categories that COCO uses, out of the 91 that it numbered.
std::span<const int64_t> coco_category_ids();

// A class name's index among COCO's 80, however the name is spaced or capitalised.
std::optional<int64_t> coco_class_called(std::string_view name);

// A file's name without its extension, as a number if it is one.
ImageId image_id_of(const Path& file);

}  // namespace edgewise
