#include "report/layout.h"
#include "report/text.h"

namespace edgewise {

std::string as_text(const Comparison& comparison) {
  const std::vector<Comparison::Difference>& differences = comparison.differences;
  const auto target_of = [](const Comparison::Difference& d) {
    return std::tie(d.model, d.device, d.backend);
  };
  std::string text;
  for (auto first = differences.begin(), next = first; first != differences.end(); first = next) {
    Table table({{"recipe", kLeft}, {"what", kLeft}, {"old"}, {"new"}, {"change"}, {"", kLeft}});
    for (; next != differences.end() && target_of(*next) == target_of(*first); ++next)
      table.add({next->recipe, next->metric_name.empty() ? next->what : next->metric_name, next->before,
                 next->after, next->change, next->verdict()});
    text += say("{} on {}, {} back end", first->model, first->device, first->backend) + table.text() + "\n";
  }
  const std::string compared = counted(comparison.variants, "variant");
  return text + paragraphs(comparison.notes) +
         (differences.empty() ? say("Nothing changed beyond noise in {}", compared)
          : comparison.regressions() == 0
              ? say("No regression in {}", compared)
              : say("{} in {}", counted(comparison.regressions(), "regression"), compared));
}

}  // namespace edgewise
