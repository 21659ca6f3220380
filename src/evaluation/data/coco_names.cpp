#include <algorithm>

#include "base/text.h"
#include "evaluation/data/coco.h"

namespace edgewise {

std::optional<int64_t> coco_class_called(std::string_view name) {
  constexpr std::string_view kNames[] = {
      "person",       "bicycle",   "car",          "motorcycle",   "airplane",    "bus",
      "train",        "truck",     "boat",         "trafficlight", "firehydrant", "stopsign",
      "parkingmeter", "bench",     "bird",         "cat",          "dog",         "horse",
      "sheep",        "cow",       "elephant",     "bear",         "zebra",       "giraffe",
      "backpack",     "umbrella",  "handbag",      "tie",          "suitcase",    "frisbee",
      "skis",         "snowboard", "sportsball",   "kite",         "baseballbat", "baseballglove",
      "skateboard",   "surfboard", "tennisracket", "bottle",       "wineglass",   "cup",
      "fork",         "knife",     "spoon",        "bowl",         "banana",      "apple",
      "sandwich",     "orange",    "broccoli",     "carrot",       "hotdog",      "pizza",
      "donut",        "cake",      "chair",        "couch",        "pottedplant", "bed",
      "diningtable",  "toilet",    "tv",           "laptop",       "mouse",       "remote",
      "keyboard",     "cellphone", "microwave",    "oven",         "toaster",     "sink",
      "refrigerator", "book",      "clock",        "vase",         "scissors",    "teddybear",
      "hairdrier",    "toothbrush"};
  // Darknet uses Pascal VOC's names for four classes.
  constexpr std::pair<std::string_view, std::string_view> kVocNames[] = {
      {"motorbike", "motorcycle"}, {"aeroplane", "airplane"}, {"sofa", "couch"}, {"tvmonitor", "tv"}};
  std::string key = lower_case(name);
  std::erase_if(key, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  for (const auto& [voc, coco] : kVocNames) {
    if (key == voc) key = coco;
  }
  const auto found = std::ranges::find(kNames, key);
  return found == std::end(kNames) ? std::nullopt : std::optional(found - kNames);
}

}  // namespace edgewise
