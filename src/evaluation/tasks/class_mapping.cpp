#include "evaluation/tasks/class_mapping.h"

#include <fmt/ranges.h>

namespace edgewise {

std::vector<std::string> ClassMapping::flags() const {
  std::vector<std::string> words;
  if (!class_ids.empty()) words.insert(words.end(), {"--class-ids", class_ids});
  if (!class_order.empty())
    words.insert(words.end(), {"--class-order", fmt::to_string(fmt::join(class_order, ","))});
  // Even an offset of 0 overrides the classes' names.
  if (label_offset && (*label_offset != 0 || words.empty()))
    words.insert(words.end(), {"--label-offset", std::to_string(*label_offset)});
  return words;
}

std::vector<std::string> ClassMapping::differences_from(const ClassMapping& other) const {
  std::vector<std::string> differences;
  const bool overrides_names = *this == ClassMapping{0} && other == ClassMapping{};
  if (class_order != other.class_order || overrides_names) differences.emplace_back("the class order");
  if (class_ids != other.class_ids && class_order.empty())
    differences.emplace_back("the numbering of the categories");
  if (label_offset.value_or(0) != other.label_offset.value_or(0))
    differences.emplace_back("a shift of the labels");
  return differences;
}

void ClassMapping::fields(RecordVisitor& visit) {
  visit.shown_as("label_offset", label_offset, label_offset.value_or(0));
  visit("class_order", class_order);
  visit("class_ids", class_ids, kNullIfEmpty);
}

ModelClasses ModelClasses::of(int64_t count, const std::vector<std::string>& names) {
  return {count, count == 0 || count == std::ssize(names) ? names : std::vector<std::string>()};
}

std::string class_name(int64_t index, const std::vector<std::string>& names) {
  return index < std::ssize(names) && !names[index].empty() ? names[index] : fmt::format("class {}", index);
}

}  // namespace edgewise
