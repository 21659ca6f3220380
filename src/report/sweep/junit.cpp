// A suite for each model and device. Most variants are expected to lose, so one that is over a budget is
// skipped, as is one that a vendor does not take; what fails is a variant that could not be measured, and a
// suite with nothing to ship.
#include <algorithm>

#include "base/text.h"
#include "report/sweep/markup.h"
#include "report/sweep/reports.h"
#include "report/sweep/wording.h"
#include "targets/backends/backend.h"

namespace edgewise {
namespace {

struct TestCase {
  std::string name;
  std::string_view outcome;  // "failure", "skipped", or empty for a pass
  std::string message, output;
};

std::vector<TestCase> test_cases_of(const saved::Sweep& sweep, const saved::Model& model,
                                    const saved::Group& group) {
  const saved::Advice advice = advice_on(model, group);
  const std::string findings = join(model.findings);
  std::vector<TestCase> cases = {{"a variant keeps every budget",
                                  advice.row                            ? ""
                                  : sweep.is_filtered && advice.is_open ? "skipped"
                                                                        : "failure",
                                  findings.empty() ? advice.reason : findings,
                                  fmt::format("{}{}{}", advice.reason, advice.doubts.empty() ? "" : ". ",
                                              fmt::join(advice.doubts, ". "))}};
  const saved::Grid grid = variant_grid(model, group);
  for (size_t i = 0; i < group.rows.size(); ++i) {
    const saved::Row& row = group.rows[i];
    Sentences figures;
    for (size_t column = 1; column < grid.columns.size(); ++column) {
      if (!grid.rows[i][column].text.empty())
        figures.push_back(grid.columns[column].title + " " + grid.rows[i][column].text);
    }
    const std::string message = row.status == "failed" ? row.reason
                                : row.status != "ok"   ? "it has not finished"
                                                     : "it misses the budget for " + join(row.budgets_missed);
    const bool is_declined = row.is_unsupported && row.backend != reference_backend().name;
    cases.push_back({group.label_of(row),
                     is_declined                  ? "skipped"
                     : row.status != "ok"         ? "failure"
                     : row.budgets_missed.empty() ? ""
                                                  : "skipped",
                     message, join(figures)});
  }
  return cases;
}

Markup suite_of(const std::string& name, const std::vector<TestCase>& cases) {
  Markup lines;
  for (const TestCase& one : cases) {
    lines += markup("    <testcase classname=\"{}\" name=\"{}\">{}<system-out>{}</system-out></testcase>\n",
                    name, one.name,
                    one.outcome.empty() ? Markup() : markup("<{} message=\"{}\"/>", one.outcome, one.message),
                    one.output);
  }
  return markup(
      "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"{}\">\n{}  "
      "</testsuite>\n",
      name, cases.size(), std::ranges::count(cases, "failure", &TestCase::outcome),
      std::ranges::count(cases, "skipped", &TestCase::outcome), lines);
}

std::string junit_file(const Markup& suites) {
  return fmt::format("{}{}</testsuites>\n", kJunitStart, suites.code);
}

}  // namespace

std::string junit_report(const saved::Sweep& sweep) {
  Markup suites;
  for (const saved::Model& model : sweep.models) {
    for (const saved::Group& group : model.groups)
      suites += suite_of(model.name + " on " + group.device, test_cases_of(sweep, model, group));
  }
  return junit_file(suites);
}

std::string junit_report(const Error& error) {
  return junit_file(suite_of("sweep", {{"it runs to its end", "failure", error.describe()}}));
}

}  // namespace edgewise
