// How a model's class indices correspond to a dataset's, for every task that has classes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/fields.h"

namespace edgewise {

// Each member is the flag of that name, unchecked.
struct ClassMapping {
  std::optional<int64_t> label_offset;   // added last, to give the model's class
  std::vector<std::string> class_order;  // the dataset's classes in the model's order, or a sorting rule
  std::string class_ids;                 // how the model numbers the categories of COCO or YOLO labels

  std::vector<std::string> flags() const;
  // In words, for a diagnosis: "the class order".
  std::vector<std::string> differences_from(const ClassMapping& other) const;
  bool operator==(const ClassMapping&) const = default;

  void fields(RecordVisitor& visit);
};

inline constexpr std::string_view kOrderAsText = "as-text", kOrderByName = "by-name";
inline constexpr std::string_view kClassIdRules[] = {"rank", "id", "coco80", "coco91", "coco-names"};

// What is known of a model's classes.
struct ModelClasses {
  int64_t count = 0;               // 0 where the outputs do not show it
  std::vector<std::string> names;  // one for each class, or none

  // Drops `names` if there are not `count` of them, as where the model was cut before its head.
  static ModelClasses of(int64_t count, const std::vector<std::string>& names);
};

// The name at `index`, or else "class 7".
std::string class_name(int64_t index, const std::vector<std::string>& names);

}  // namespace edgewise
