#include "evaluation/tasks/detection/categories.h"

#include <algorithm>

#include "base/text.h"
#include "evaluation/data/coco.h"
#include "evaluation/tasks/class_names.h"

namespace edgewise {
namespace {

bool has_coco_ids(const GroundTruth& ground_truth) {
  return !ground_truth.category_ids.empty() &&
         std::ranges::includes(coco_category_ids(), ground_truth.category_ids);
}

// The number of classes nearly always shows which --class-ids rule applies.
Result<ClassMapping> mapping_by_count(const GroundTruth& ground_truth, const ModelClasses& model) {
  const int64_t classes = model.count;
  const int64_t count = std::ssize(ground_truth.category_ids), coco_count = std::ssize(coco_category_ids());
  const int64_t coco_last = coco_category_ids().back();
  const auto rule = [](const char* ids, int64_t offset = 0) { return ClassMapping{offset, {}, ids}; };
  if (classes == 0 || classes == count || count == 0) return rule("rank");
  if (ground_truth.is_yolo) {
    const bool may_be_coco = ground_truth.names.empty() ? count <= coco_count : count == coco_count;
    if (may_be_coco && classes >= coco_last && classes <= coco_last + 2)
      return rule("coco91", classes == coco_last ? -1 : 0);
    if (classes > count) return rule("rank");
  } else {
    if (classes == coco_count && has_coco_ids(ground_truth)) return rule("coco80");
    if (classes == coco_last && has_coco_ids(ground_truth)) return rule("id", -1);
    if (classes > ground_truth.category_ids.back() && ground_truth.category_ids[0] >= 0) return rule("id");
    if (classes == count + 1) return rule("rank", 1);
  }
  return invalid(
             "the model has {} class{} and the data has {} categories, so it is not known which are which",
             classes, classes == 1 ? "" : "es", count)
      .hint(
          "list the model's classes with --class-order, or say how with --class-ids ({}) and --label-offset",
          join(class_id_rules(model)));
}

// Negative where the model has no such class.
int64_t class_of_category(std::string_view rule, int64_t rank, int64_t id) {
  const std::span<const int64_t> coco = coco_category_ids();
  if (rule == "coco80")
    return std::ranges::binary_search(coco, id) ? std::ranges::lower_bound(coco, id) - coco.begin()
                                                : INT32_MIN;
  if (rule == "coco91") return rank < std::ssize(coco) ? coco[rank] : INT32_MIN;
  return rule == "id" ? id : rank;
}

int64_t class_by_name(const GroundTruth& ground_truth, int64_t rank, int64_t classes) {
  const std::optional<int64_t> index =
      rank < std::ssize(ground_truth.names) ? coco_class_called(ground_truth.names[rank]) : std::nullopt;
  if (!index) return INT32_MIN;
  return classes > std::ssize(coco_category_ids()) ? coco_category_ids()[*index] : *index;
}

// Labelling tools number the categories afresh, so for a model with COCO's count of classes, names take
// precedence over numbers.
Result<ClassMapping> default_mapping(const GroundTruth& ground_truth, const ModelClasses& model) {
  Result<ClassMapping> by_count = mapping_by_count(ground_truth, model);
  const int64_t classes = model.count, count = std::ssize(ground_truth.names),
                last_id = coco_category_ids().back();
  if (count == 0 || !may_have_coco_classes(classes, model.names) ||
      (classes != std::ssize(coco_category_ids()) && (classes < last_id || classes > last_id + 2)))
    return by_count;
  const ClassMapping by_name{classes == last_id ? -1 : 0, {}, "coco-names"};
  int64_t known = 0, agreeing = 0;
  for (int64_t rank = 0; rank < count; ++rank) {
    const int64_t named = class_by_name(ground_truth, rank, classes);
    known += named >= 0;
    agreeing += by_count.ok() && named >= 0 &&
                class_of_category(by_count->class_ids, rank, ground_truth.category_ids[rank]) +
                        *by_count->label_offset ==
                    named + *by_name.label_offset;
  }
  // With as many categories as classes, the model may have been trained on this very numbering.
  const bool may_use_this_numbering = count == classes;
  if (by_count.ok() && agreeing == known && (known > 0 || may_use_this_numbering)) return by_count;
  if (2 * known > count && !may_use_this_numbering) return by_name;
  if (2 * known <= count && may_use_this_numbering) return by_count;
  return invalid(
             "the model may have COCO's classes, but the data's categories ({}, ...) are not numbered as "
             "COCO's are",
             ground_truth.names[0])
      .hint("give --class-ids coco-names or rank, or list the model's classes with --class-order");
}

// Names that the data lacks are classes that it does not score.
Result<MappedCategories> categories_in_order(const GroundTruth& ground_truth, const ClassMapping& mapping) {
  if (!mapping.class_ids.empty() || mapping.label_offset)
    return invalid("--class-order takes the place of --class-ids and --label-offset").about("class-order");
  MappedCategories mapped{mapping};
  for (const std::string& name : mapping.class_order) {
    const auto found = std::ranges::find(ground_truth.names, name);
    mapped.categories.push_back(found == ground_truth.names.end()
                                    ? MappedCategories::kNone
                                    : static_cast<int32_t>(found - ground_truth.names.begin()));
  }
  if (std::ranges::max(mapped.categories) != MappedCategories::kNone) return mapped;
  return invalid("--class-order: the data has no category '{}', nor any of the others",
                 mapping.class_order[0])
      .about("class-order");
}

Result<MappedCategories> categories_by_number(const GroundTruth& ground_truth, const ModelClasses& model,
                                              const ClassMapping& mapping) {
  constexpr int64_t kMaxClasses = 1 << 20;
  const int64_t classes = model.count;
  MappedCategories mapped{mapping};
  if (mapping.class_ids.empty()) mapped.mapping = EW_TRY(default_mapping(ground_truth, model));
  mapped.mapping.label_offset = mapping.label_offset.value_or(mapped.mapping.label_offset.value_or(0));
  if (std::ranges::count(kClassIdRules, mapped.mapping.class_ids) == 0)
    return invalid("unknown --class-ids '{}'", mapping.class_ids)
        .hint("choose one of {}", join(kClassIdRules))
        .about("class-ids");
  for (int32_t rank = 0; rank < std::ssize(ground_truth.category_ids); ++rank) {
    const std::string& rule = mapped.mapping.class_ids;
    const int64_t id = std::clamp<int64_t>(ground_truth.category_ids[rank], INT32_MIN, INT32_MAX);
    const int64_t index = (rule == "coco-names" ? class_by_name(ground_truth, rank, classes)
                                                : class_of_category(rule, rank, id)) +
                          *mapped.mapping.label_offset;
    if (index < 0 || index >= kMaxClasses) continue;
    if (index >= std::ssize(mapped.categories)) mapped.categories.resize(index + 1, MappedCategories::kNone);
    mapped.categories[index] = rank;
  }
  return mapped;
}

}  // namespace

std::vector<std::string_view> class_id_rules(const ModelClasses& model) {
  std::vector<std::string_view> rules(std::begin(kClassIdRules), std::end(kClassIdRules));
  if (!may_have_coco_classes(model.names.empty() ? model.count : std::ssize(model.names), model.names))
    std::erase_if(rules, [](std::string_view rule) { return rule.starts_with("coco"); });
  return rules;
}

Result<MappedCategories> MappedCategories::of(const GroundTruth& ground_truth, const ModelClasses& model,
                                              const ClassMapping& mapping) {
  if (!mapping.class_order.empty()) return categories_in_order(ground_truth, mapping);
  Result<MappedCategories> numbered = categories_by_number(ground_truth, model, mapping);
  if (mapping != ClassMapping{}) return numbered;
  std::vector<int32_t> by_number(numbered.ok() ? ground_truth.category_ids.size() : 0, NameMatch::kNone);
  for (int32_t index = 0; numbered.ok() && index < std::ssize(numbered->categories); ++index) {
    if (numbered->categories[index] != kNone) by_number[numbered->categories[index]] = index;
  }
  const NameMatch match = NameMatch::of(ground_truth.names, model.names, by_number);
  if (match.classes.empty()) {
    MappedCategories mapped = EW_TRY(std::move(numbered));
    mapped.warnings = match.warnings;
    return mapped;
  }
  // Of two categories with one name the later wins, since labelling tools list a parent without objects
  // first.
  MappedCategories mapped{{.class_order = model.names}, std::vector<int32_t>(model.names.size(), kNone)};
  for (int32_t rank = 0; rank < std::ssize(match.classes); ++rank) {
    if (match.classes[rank] == NameMatch::kNone) continue;
    mapped.categories[match.classes[rank]] = rank;
    mapped.mapping.class_order[match.classes[rank]] = ground_truth.names[rank];
  }
  return mapped;
}

}  // namespace edgewise
