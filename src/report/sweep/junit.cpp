// A suite for each model and device. Most variants are expected to lose, so a variant that is over a budget,
// or that a vendor's back end does not support, is skipped. The failures are a variant that could not be
// measured, and a suite with nothing to ship.
#include "report/sweep/columns.h"
#include "report/sweep/markup.h"
#include "report/sweep/reports.h"
#include "report/sweep/summary.h"

namespace edgewise {
namespace {

struct TestCase {
  std::string name;
  std::string_view outcome;  // "failure", "skipped", or empty for a pass
  std::string message, output;
};

std::vector<TestCase> test_cases_of(const SweepResults& sweep, const DeviceResults& group) {
  const Advice advice = advice_on(group);
  const std::string findings = join(group.model.baseline_notes);
  std::vector<TestCase> cases = {{"a variant keeps every budget",
                                  advice.row                                  ? ""
                                  : sweep.is_filtered && advice.is_unmeasured ? "skipped"
                                                                              : "failure",
                                  findings.empty() ? advice.reason : findings,
                                  fmt::format("{}{}{}", advice.reason, advice.warnings.empty() ? "" : ". ",
                                              fmt::join(advice.warnings, ". "))}};
  const Table table = variant_table(group);
  for (size_t i = 0; i < group.rows.size(); ++i) {
    const VariantResult& row = group.rows[i];
    Strings values;
    for (size_t column = 1; column < table.headings.size(); ++column) {
      if (!table.rows[i][column].text.empty())
        values.push_back(table.headings[column].title + " " + table.rows[i][column].text);
    }
    const std::string message =
        row.failure    ? row.failure->describe()
        : !row.is_ok() ? "the variant has not finished"
                       : "the variant misses the budget for " + join(row.budgets.missed, name_of<BudgetKind>);
    const bool is_declined = row.failure && row.failure->kind() == ErrorKind::kUnsupported &&
                             row.backend != reference_backend().name;
    cases.push_back({group.label_of(row),
                     is_declined                  ? "skipped"
                     : !row.is_ok()               ? "failure"
                     : row.budgets.missed.empty() ? ""
                                                  : "skipped",
                     message, join(values)});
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

std::string junit_report(const SweepResults& sweep) {
  Markup suites;
  for (const DeviceResults& group : sweep.by_device())
    suites += suite_of(group.model.name + " on " + group.device(), test_cases_of(sweep, group));
  return junit_file(suites);
}

std::string junit_report(const Error& error) {
  return junit_file(suite_of("sweep", {{"the sweep runs to its end", "failure", error.describe()}}));
}

}  // namespace edgewise
