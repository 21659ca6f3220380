#include "evaluation/tasks/class_names.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "evaluation/data/coco.h"
#include "evaluation/data/readers/classes.h"
#include "evaluation/data/readers/unmatched.h"

namespace edgewise {
namespace {

// What exporters write where they were given no names: "LABEL_0", "class0", "0", or Ultralytics' "item".
bool are_placeholders(const std::vector<std::string>& names) {
  return std::ranges::all_of(names, [](const std::string& name) {
    const std::string stem = lower_case(name.substr(0, name.find_last_not_of("0123456789_ ") + 1));
    return stem.empty() || stem == "label" || stem == "class" || stem == "item";
  });
}

// A name may fit several classes, as ImageNet's "crane" does, or "a" beside "A". The same spelling then
// decides, and after that the number.
std::vector<int32_t> classes_called(const std::vector<std::string>& data_names, const ClassList& model,
                                    std::span<const int32_t> by_number) {
  std::map<int64_t, int32_t> by_coco_class;  // which knows that a sofa is a couch
  for (int32_t index = 0; index < std::ssize(model.names()); ++index) {
    if (const std::optional<int64_t> coco = coco_class_called(model.names()[index]))
      by_coco_class[*coco] = index;
  }
  std::vector<int32_t> classes;
  for (const std::string& name : data_names) {
    std::vector<int32_t> found = model.indices_of(name);
    const auto keep_if_any = [&](const auto& test) {
      if (std::ranges::any_of(found, test)) std::erase_if(found, std::not_fn(test));
    };
    keep_if_any([&](int32_t index) { return model.names()[index] == name; });
    keep_if_any([&](int32_t index) { return !by_number.empty() && index == by_number[classes.size()]; });
    if (const auto alias = by_coco_class.find(coco_class_called(name).value_or(-1));
        found.empty() && alias != by_coco_class.end())
      found = {alias->second};
    classes.push_back(found.size() == 1 ? found[0] : NameMatch::kNone);
  }
  return classes;
}

}  // namespace

NameMatch NameMatch::of(const std::vector<std::string>& data_names,
                        const std::vector<std::string>& model_names, std::span<const int32_t> by_number) {
  if (data_names.empty() || model_names.empty()) return {};
  const std::vector<int32_t> classes = classes_called(data_names, ClassList(model_names), by_number);
  NameCounter unknown;
  int64_t moved = 0;
  for (size_t i = 0; i < classes.size(); ++i) {
    if (classes[i] == kNone) unknown.add(data_names[i]);
    moved += classes[i] != kNone && (by_number.empty() || classes[i] != by_number[i]);
  }
  const int64_t known = std::ssize(classes) - unknown.count;
  if (unknown.count == 0) return {moved > 0 ? classes : std::vector<int32_t>()};
  // Two lists of the same classes spell some differently, and a few of those then fit another class by
  // chance.
  const bool is_same_list = data_names.size() == model_names.size() && 20 * moved <= known;
  if (known > 0 && !is_same_list) return {classes};
  NameMatch match;
  if (!are_placeholders(model_names) && !are_placeholders(data_names)) {
    unknown.warn(match.warnings,
                 "class of the data has a name that the model lacks, and is matched by its number",
                 "classes of the data have names that the model lacks, and are matched by their numbers");
  }
  return match;
}

// COCO has 80 classes with ids up to 90, and a model may add a background or a "no object".
bool may_have_coco_classes(int64_t classes, const std::vector<std::string>& model_names) {
  const int64_t count = std::ssize(coco_category_ids()), last_id = coco_category_ids().back();
  if (classes != 0 && classes != count && classes != count + 1 &&
      (classes < last_id || classes > last_id + 2))
    return false;
  const auto is_cocos = [](const std::string& name) { return coco_class_called(name).has_value(); };
  return are_placeholders(model_names) || 2 * std::ranges::count_if(model_names, is_cocos) > count;
}

}  // namespace edgewise
