// The results of `inspect`, as text, JSON and sheets.
#pragma once

#include "compiler/analysis/inspection.h"
#include "report/sheet.h"

namespace edgewise {

struct InspectResults {
  struct Failure {
    std::string model;
    Error error;
  };
  std::vector<Inspection> models;
  std::vector<Failure> failures;
  bool is_brief = false;  // the text leaves out the tables of layers and weights
};

std::string as_text(const InspectResults& results);
std::string as_json(const InspectResults& results);
// "models", "layers", "weights" and "findings".
std::vector<Sheet> as_sheets(const InspectResults& results);

struct PrintedProfile : analysis::BuiltInProfile {};

inline std::string as_text(const PrintedProfile& profile) { return std::string(profile.yaml); }
std::string as_json(const PrintedProfile& profile);

// "1x3x224x224", or "?".
inline std::string format_known_shape(const ModelInfo::Value& value) {
  return value.shape ? format_shape(*value.shape) : "?";
}

// A Constant node only holds a tensor.
inline bool is_layer(const ModelInfo::Node& node) { return node.op != "Constant"; }

}  // namespace edgewise
