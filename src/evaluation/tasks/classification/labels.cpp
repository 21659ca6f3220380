#include "evaluation/tasks/classification/labels.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "base/text.h"
#include "evaluation/data/readers/classes.h"
#include "evaluation/tasks/class_names.h"

namespace edgewise {
namespace {

// The dataset's labels in the model's order. There are `count` of them, unless `order` lists them.
Result<std::vector<int32_t>> labels_in_order(const GroundTruth& ground_truth,
                                             const std::vector<std::string>& order, int64_t count) {
  std::vector<int32_t> labels;
  if (order.size() <= 1) {
    labels.resize(std::max<int64_t>(count, 0));
    std::iota(labels.begin(), labels.end(), 0);
    if (order.empty()) return labels;
    if (order[0] == kOrderByName && std::ssize(ground_truth.names) != count)
      return invalid("{} needs a name for each of {} classes", kOrderByName, count)
          .hint("list them with --classes");
    if (order[0] != kOrderByName && order[0] != kOrderAsText)
      return invalid("'{}' is not a sorting rule", order[0])
          .hint("list the classes, or give {} or {}", kOrderAsText, kOrderByName);
    std::ranges::stable_sort(labels, {}, [&](int32_t label) {
      return order[0] == kOrderByName ? ground_truth.names[label] : std::to_string(label);
    });
    return labels;
  }
  for (const std::string& entry : order) {
    const auto named = std::ranges::find(ground_truth.names, entry);
    const std::optional<int32_t> label =
        named != ground_truth.names.end() ? named - ground_truth.names.begin() : parse_number<int32_t>(entry);
    if (!label || *label < 0) return invalid("the data has no class '{}'", entry);
    if (std::ranges::count(labels, *label) > 0) return invalid("'{}' is given twice", entry);
    labels.push_back(*label);
  }
  return labels;
}

Result<void> check_class_count(const GroundTruth& ground_truth, int64_t classes,
                               const ClassMapping& mapping) {
  const int64_t named = std::ssize(ground_truth.names);
  if (!ground_truth.is_order_assumed || mapping.label_offset || mapping.class_order.size() > 1 ||
      named == classes)
    return {};
  return invalid("the data names {} class{} ({}{}) and the model has {}, so it is not known which are which",
                 named, named == 1 ? "" : "es",
                 join(std::span(ground_truth.names).first(std::min<int64_t>(named, 3))),
                 named > 3 ? ", ..." : "", classes)
      .hint("list the model's classes with --classes{}",
            named + 1 == classes ? ", or give --label-offset 1 if its first is a background"
                                 : ", or give --no-labels");
}

Result<MappedLabels> labels_by_number(const Dataset& dataset, int64_t classes, const ClassMapping& mapping) {
  if (!mapping.class_ids.empty())
    return invalid("--class-ids is for detectors")
        .hint("use --class-order or --label-offset")
        .about("class-ids");
  const GroundTruth& ground_truth = dataset.ground_truth;
  EW_TRY(check_class_count(ground_truth, classes, mapping));
  const int64_t offset = mapping.label_offset.value_or(0);
  const std::vector<int32_t> order =
      EW_TRY(labels_in_order(ground_truth, mapping.class_order, classes - offset)
                 .within("--class-order")
                 .about("class-order"));
  std::unordered_map<int32_t, int32_t> class_of;
  MappedLabels mapped{.names = std::vector<std::string>(classes)};
  for (int64_t index = std::max<int64_t>(-offset, 0); index < std::ssize(order) && index + offset < classes;
       ++index) {
    class_of[order[index]] = static_cast<int32_t>(index + offset);
    if (order[index] < std::ssize(ground_truth.names))
      mapped.names[index + offset] = ground_truth.names[order[index]];
  }
  for (const int32_t label : ground_truth.labels) {
    const auto found = class_of.find(label);
    if (found != class_of.end()) {
      mapped.labels.push_back(found->second);
      continue;
    }
    const bool counts_from_one =
        offset == 0 && label == classes && std::ranges::count(ground_truth.labels, 0) == 0;
    return invalid(
               "{}: its label is {}{}, but the model has {} classes", dataset.name(std::ssize(mapped.labels)),
               label,
               mapping == ClassMapping{} ? "" : " before " + fmt::to_string(fmt::join(mapping.flags(), " ")),
               classes)
        .hint("{}",
              counts_from_one
                  ? "the labels seem to count from 1: give --label-offset -1"
                  : "check that the data suits the model, and that labels count from 0; or give --no-labels")
        .about(mapping.label_offset ? "label-offset" : "data");
  }
  // A list with too many names has a header line, or is another model's, and would misnumber the classes.
  if (std::ssize(ground_truth.names) > classes - offset && mapping.class_order.size() <= 1) {
    if (ground_truth.are_labels_names) {
      return invalid("{} classes are named, but the model has {}", ground_truth.names.size(), classes)
          .hint(
              "remove any title from the list of classes; if its first is a background, give --label-offset "
              "-1");
    }
    mapped.names.assign(classes, "");
  }
  return mapped;
}

// Folders called 0 to 10 are classes "0", "1", "10", "2" and so on to a model that was trained on them.
std::optional<std::unordered_map<int32_t, int32_t>> classes_of_numbered_folders(
    const GroundTruth& ground_truth, const ModelClasses& model) {
  if (!ground_truth.are_labels_names || !ground_truth.names.empty()) return std::nullopt;
  std::unordered_map<int32_t, int32_t> class_of;
  for (const std::string& name : model.names) {
    const std::optional<int32_t> number = parse_class_index(name);
    if (!number || !class_of.try_emplace(*number, std::ssize(class_of)).second) return std::nullopt;
  }
  return class_of;
}

// `class_of` maps a label to the model's class.
Result<MappedLabels> labels_by_name(const Dataset& dataset, const ModelClasses& model,
                                    const std::unordered_map<int32_t, int32_t>& class_of) {
  const GroundTruth& ground_truth = dataset.ground_truth;
  MappedLabels mapped{.names = ClassList(model.names).names()};
  for (const int32_t label : ground_truth.labels) {
    const auto found = class_of.find(label);
    if (found == class_of.end()) {
      return invalid(
                 "{}: its class, '{}', is not one of those that the model names ({}{})",
                 dataset.name(std::ssize(mapped.labels)),
                 label < std::ssize(ground_truth.names) ? ground_truth.names[label] : std::to_string(label),
                 join(std::span(mapped.names).first(std::min<int64_t>(model.count, 3))),
                 model.count > 3 ? ", ..." : "")
          .hint(
              "give it the model's name for it, or list the data's classes in the model's order with "
              "--classes");
    }
    mapped.labels.push_back(found->second);
  }
  return mapped;
}

}  // namespace

Result<MappedLabels> MappedLabels::of(const Dataset& dataset, const ModelClasses& model,
                                      const ClassMapping& mapping, std::vector<std::string>& warnings) {
  if (mapping != ClassMapping{} || model.names.empty())
    return labels_by_number(dataset, model.count, mapping);
  if (const auto class_of = classes_of_numbered_folders(dataset.ground_truth, model))
    return labels_by_name(dataset, model, *class_of);
  const std::vector<std::string>& names = dataset.ground_truth.names;
  std::vector<int32_t> by_number(
      check_class_count(dataset.ground_truth, model.count, mapping).ok() ? names.size() : 0);
  std::iota(by_number.begin(), by_number.end(), 0);
  const NameMatch match = NameMatch::of(names, model.names, by_number);
  std::ranges::copy(match.warnings, std::back_inserter(warnings));
  if (match.classes.empty()) return labels_by_number(dataset, model.count, mapping);
  std::unordered_map<int32_t, int32_t> class_of;
  for (int32_t label = 0; label < std::ssize(names); ++label) {
    if (match.classes[label] != NameMatch::kNone) class_of[label] = match.classes[label];
  }
  return labels_by_name(dataset, model, class_of);
}

}  // namespace edgewise
