// The results of `inspect`, as text, JSON and sheets.
#pragma once

#include "compiler/analysis/inspection.h"
#include "report/sheet.h"
#include "workflow/results/json.h"

namespace edgewise {

struct InspectResults {
  struct Failure {
    std::string model;
    Error error;
  };
  std::vector<Inspection> models;
  std::vector<Failure> failures;
  bool is_brief = false;  // the text leaves out the tables of layers and weights

  void fields(RecordVisitor& visit);
};

std::string as_text(const InspectResults& results);
// "models", "layers", "weights" and "findings".
std::vector<Sheet> as_sheets(const InspectResults& results);

struct PrintedProfile : analysis::BuiltInProfile {
  void fields(RecordVisitor& visit) {
    visit("target", name);
    visit("profile", yaml);
  }
};

inline std::string as_text(const PrintedProfile& profile) { return std::string(profile.yaml); }

}  // namespace edgewise
