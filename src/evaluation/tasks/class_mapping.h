// Which of the model's classes each of the data's is.
#pragma once

#include <optional>

#include "base/error.h"
#include "evaluation/data/dataset.h"

namespace edgewise {

// Each member is the flag of that name, unchecked.
struct ClassMapping {
  std::optional<int64_t> label_offset;   // added last, to give the model's class
  std::vector<std::string> class_order;  // the data's classes in the model's order, or a rule
  std::string class_ids;                 // for a detector: how the model numbers the categories

  std::vector<std::string> flags() const;
  bool operator==(const ClassMapping&) const = default;
};

inline constexpr std::string_view kOrderAsText = "as-text", kOrderByName = "by-name";
inline constexpr std::string_view kClassIdRules[] = {"rank", "id", "coco80", "coco91", "coco-names"};

// What is known of a model's classes.
struct ModelClasses {
  int64_t count = 0;               // 0 where the outputs do not show it
  std::vector<std::string> names;  // one for each, or none

  // Names of another number are not this output's, as where the model was cut.
  static ModelClasses of(int64_t count, const std::vector<std::string>& names);
  // The values of --class-ids that could suit it.
  std::vector<std::string_view> class_id_rules() const;
};

// A classifier's labels, as the model numbers them.
struct MappedLabels {
  std::vector<int32_t> labels;     // for each sample
  std::vector<std::string> names;  // for each of the model's classes; empty where unknown

  // Without flags, names outrank numbers. Refuses labels that the model lacks.
  static Result<MappedLabels> of(const Dataset& dataset, const ModelClasses& model,
                                 const ClassMapping& mapping, std::vector<std::string>& warnings);
};

// A detector's classes, as the data's categories.
struct MappedCategories {
  static constexpr int32_t kNone = -1;

  ClassMapping mapping;             // with nothing left open
  std::vector<int32_t> categories;  // by class
  std::vector<std::string> warnings;

  // Without flags, names outrank numbers. Refuses where neither tells which rule is meant.
  static Result<MappedCategories> of(const GroundTruth& truth, const ModelClasses& model,
                                     const ClassMapping& mapping);

  int32_t category_of(int32_t class_index) const {
    return class_index < std::ssize(categories) ? categories[class_index] : kNone;
  }
};

}  // namespace edgewise
