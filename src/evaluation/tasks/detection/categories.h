#pragma once

#include "base/error.h"
#include "evaluation/data/ground_truth.h"
#include "evaluation/tasks/class_mapping.h"

namespace edgewise {

// A detector's classes, as the dataset's categories.
struct MappedCategories {
  static constexpr int32_t kNone = -1;

  ClassMapping mapping;             // with its defaults filled in
  std::vector<int32_t> categories;  // by class
  std::vector<std::string> warnings;

  // Without flags, class names take precedence over numbers. Refuses where neither shows which rule is meant.
  static Result<MappedCategories> of(const GroundTruth& ground_truth, const ModelClasses& model,
                                     const ClassMapping& mapping);

  int32_t category_of(int32_t class_index) const {
    return class_index < std::ssize(categories) ? categories[class_index] : kNone;
  }
};

// The values of --class-ids that could suit the model.
std::vector<std::string_view> class_id_rules(const ModelClasses& model);

}  // namespace edgewise
