// COCO's files of annotations and of results.
#pragma once

#include "base/file.h"
#include "evaluation/data/ground_truth.h"

namespace edgewise {

struct CocoAnnotations {
  GroundTruth truth;  // its scenes are in the order of their ids, by which COCO breaks ties
  std::vector<std::string> files;
};

struct Detection {
  int32_t image = 0;     // an index into GroundTruth::scenes
  int32_t category = 0;  // an index into GroundTruth::category_ids
  Box box;
  double score = 0;
};

struct CocoResults {
  std::vector<Detection> detections;
  int64_t of_unknown_categories = 0;  // and so left out
};

// Errors name the file.
Result<CocoAnnotations> read_coco_annotations(const Path& path);
Result<CocoResults> read_coco_results(const Path& path, const GroundTruth& truth);

// The ids of the 80 categories that COCO uses, out of the 91 that it numbered.
std::span<const int64_t> coco_category_ids();

// A name's place among those 80, however it is spaced or capitalised.
std::optional<int64_t> coco_class_called(std::string_view name);

// The number that a file's name is, or else the name, without its extension.
ImageId image_id_of(const Path& file);

}  // namespace edgewise
