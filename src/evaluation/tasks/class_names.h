// Pairs a dataset's classes with a model's by their names.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace edgewise {

struct NameMatch {
  static constexpr int32_t kNone = -1;

  // The model's class for each of the data's, or kNone. The list is empty where the indices are to decide.
  std::vector<int32_t> classes;
  std::vector<std::string> warnings;

  // `by_number` is the model's class for each of the data's when names are ignored, and is empty where that
  // is not known. The result depends on no sample, so every subset of the data has the same.
  static NameMatch of(const std::vector<std::string>& data_names, const std::vector<std::string>& model_names,
                      std::span<const int32_t> by_number);
};

// `classes` is 0 where the outputs do not show it, and `model_names` may be empty.
bool may_have_coco_classes(int64_t classes, const std::vector<std::string>& model_names);

}  // namespace edgewise
