#pragma once

#include <optional>
#include <string>
#include <vector>

namespace edgewise {

// Each member is the flag of that name, unchecked.
struct DecoderOptions {
  std::string name;  // --decoder
  std::optional<double> score_threshold, nms_iou;
  std::optional<int64_t> max_detections;
  std::string box_format;
  bool box_fractions = false;

  bool operator==(const DecoderOptions&) const = default;
};

std::vector<std::string_view> decoder_names();

// The prefix of a decoder's name, where it is a function that the Python package was given.
inline constexpr std::string_view kPythonDecoder = "python:";

}  // namespace edgewise
