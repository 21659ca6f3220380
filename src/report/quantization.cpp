#include <algorithm>

#include "report/layout.h"
#include "report/text.h"
#include "workflow/results/notes.h"

namespace edgewise {

std::string as_text(const QuantizeResults& results) {
  std::string text = paragraphs(calibration_notes(results.calibration));
  if (!results.saved_calibration.empty()) text += say("Wrote {}", results.saved_calibration.string());
  if (results.output.empty()) return text;
  if (results.search) text += each_after(results.recipe, search_notes(*results.search));
  if (results.coverage && results.coverage->quantized_weights > 0)
    text += say("Its {}", coverage_text(*results.coverage));
  if (const std::optional<double> sqnr = results.sqnr_db())
    text += say("Its outputs have an SQNR of {:.1f} dB on {} of the calibration samples", *sqnr,
                results.validation->samples);
  return text + each_after("Note", results.notes) + each_after("Warning", results.warnings()) +
         say("Wrote {} ({}, {})", results.output.string(), results.recipe, format_bytes(results.bytes));
}

std::string as_text(const RecipeList& list) {
  Table table({{"recipe", kLeft}, {"what it makes", kLeft}, {"--calib", kLeft}});
  for (const Recipe& recipe : list.recipes)
    table.add({std::string(recipe.name), std::string(recipe.summary),
               recipe.needs_calibration()  ? "needed"
               : recipe.uses_calibration() ? "optional"
                                           : ""});
  return table.text();
}

}  // namespace edgewise
