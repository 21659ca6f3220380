// What the terminal, Markdown and the page all say of one model on one device, as plain text.
#pragma once

#include "workflow/results/results.h"

namespace edgewise {

// The recommendation, in words.
struct Advice {
  const VariantResult* row = nullptr;  // null where nothing is recommended
  std::string reason;
  bool is_unmeasured = false;  // nothing is recommended because something with a budget was not measured
  Sentences warnings;          // what is unconfirmed about the row, and what would confirm it

  bool is_confirmed() const { return row && !row->budgets.is_unconfirmed; }
  // The words before the name of the row's file.
  const char* verdict() const { return is_confirmed() ? "Ship" : "Likely winner, unconfirmed:"; }
};

Advice advice_on(const DeviceResults& group);

// One for each back end.
Sentences headings_of(const DeviceResults& group);
// The variants' notes. Each appears once, after all the recipes that it applies to.
Sentences notes_of(const DeviceResults& group);
// How the model was measured, as titles and values.
Named<std::string> provenance_of(const SweepResults& sweep, const ModelResults& model);

}  // namespace edgewise
