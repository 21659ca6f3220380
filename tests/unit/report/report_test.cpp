#include <cmath>

#include "report/layout.h"
#include "report/sweep/next_steps.h"
#include "report/sweep/reports.h"
#include "support/made_up_sweep.h"
#include "support/results.h"
#include "workflow/results/commands.h"
#include "workflow/results/results_file.h"

namespace edgewise {
namespace {

using ::testing::HasSubstr;

std::string next_step_after(const std::vector<std::string>& recipes, double top1,
                            ResourceBudget limits = {}) {
  std::vector<double> values(recipes.size() + 1, top1);
  values[0] = 0.9;
  SweepResults sweep = testing::made_up_sweep(metric_definition("top1"), values);
  ModelResults& model = sweep.models[0];
  for (size_t i = 0; i < recipes.size(); ++i) model.variants[i + 1].recipe = recipes[i];
  for (VariantResult& row : model.variants) row.limits = limits;
  testing::judge(model);
  return join(next_steps(model.by_device()[0]));
}

TEST(NextSteps, FollowFromWhatWasTriedAndWhatWasMissed) {
  EXPECT_EQ(next_step_after({"int8"}, 0.9), "");
  EXPECT_THAT(next_step_after({"int8-max"}, 0.5), HasSubstr("add int8 to --recipes"));
  EXPECT_THAT(next_step_after({"int8"}, 0.5), HasSubstr("add auto to --recipes"));
  EXPECT_THAT(next_step_after({"int8", "auto"}, 0.5), HasSubstr("a larger --max-drop"));
  EXPECT_THAT(next_step_after({"int8"}, 0.9, {.size_bytes = 10}), HasSubstr("aims at --max-size"));
  EXPECT_THAT(next_step_after({"int8"}, 0.9, {.latency_ms = 1}), HasSubstr("variant, int8, takes 6.00 ms"));
}

TEST(Layout, SizesRoundIntoTheNextUnit) {
  EXPECT_EQ(format_bytes(999), "999 B");
  EXPECT_EQ(format_bytes(12'340), "12.3 kB");
  EXPECT_EQ(format_bytes(999'600), "1.00 MB");
  EXPECT_EQ(format_bytes(INT64_MAX), "9.22 EB");
}

TEST(Layout, TheWidestColumnGivesWay) {
  Table table{{{"name", kLeft}, {"ms"}}};
  table.add({std::string(200, 'a') + "\nz", "1.5"});
  EXPECT_EQ(table.text(), "name" + std::string(94, ' ') + "ms\n.." + std::string(88, 'a') + "\\x0az  1.5\n");
}

TEST(Layout, CharactersAreNeverSplit) { EXPECT_EQ(shortened("層層層é", 6), "..層é"); }

TEST(Layout, AWordIsNeverBroken) {
  const std::string path(120, 'p');
  EXPECT_EQ(paragraph("see " + path + " now"), "see\n  " + path + "\n  now\n");
}

TEST(Json, TakesAnyTextAndNumber) {
  const std::string json = as_json(BenchResults{{"a\xff.onnx"}, {.starts = {{NAN}}, .rounds = {{}}}});
  EXPECT_THAT(json, HasSubstr("\"a\uFFFD.onnx\""));
  EXPECT_THAT(json, HasSubstr("\"load_ms\": null"));
}

TEST(Reports, ShowAMetricInDecibels) {
  const SweepResults sweep = testing::made_up_sweep(testing::psnr(), {32, 31.75, 30}, {.max_drop = 0.5});
  EXPECT_THAT(terminal_report(sweep), HasSubstr("Fastest within a drop of 0.5 dB in PSNR: v1"));
  EXPECT_THAT(terminal_report(sweep), HasSubstr("31.75 dB  -0.25 [-0.25, -0.25]"));
  EXPECT_THAT(markdown_report(sweep), HasSubstr("| PSNR |"));
  EXPECT_THAT(html_report(sweep), HasSubstr("PSNR, dB"));
  EXPECT_THAT(as_csv(report_sheets(sweep)[0]), HasSubstr(",psnr,31.75,"));
  EXPECT_THAT(openmetrics_report(sweep), HasSubstr(R"(metric="psnr",unit="dB"} 31.75)"));
  EXPECT_THAT(openmetrics_report(sweep), ::testing::Not(HasSubstr("score_ratio")));
}

TEST(Reports, ShowAMetricWhereLowerIsBetter) {
  const SweepResults sweep = testing::made_up_sweep(testing::wer(), {0.10, 0.09, 0.12});
  EXPECT_THAT(terminal_report(sweep), HasSubstr("Fastest within a rise of 1 point in WER: v1"));
  EXPECT_THAT(junit_report(sweep), HasSubstr(R"(name="v2"><skipped)"));
  // The chart has better scores higher up, and fp32, which v1 beats on both axes, is off the Pareto front.
  const std::string page = html_report(sweep);
  const auto top_of = [&](const std::string& title) {
    return std::stod(page.substr(page.rfind("cy=", page.find(title)) + 4));
  };
  EXPECT_LT(top_of("<title>v1: 9.00"), top_of("<title>v2: 12.00"));
  EXPECT_TRUE(page.substr(page.rfind("<circle", page.find("<title>fp32: 10.00")))
                  .starts_with(R"(<circle class="other")"));
}

TEST(Reports, AreTheSameFromTheRecordAndFromItsJson) {
  for (const SweepResults& sweep : {testing::made_up_sweep(testing::psnr(), {32, 31.75, 30}),
                                    testing::made_up_sweep(testing::wer(), {0.10, 0.09, 0.12})}) {
    const SweepResults read = testing::must(parse_results(as_json(sweep)));
    for (const ReportFormat& format : report_formats()) {
      if (!format.text) continue;
      EXPECT_EQ(format.text(read), format.text(sweep)) << format.name;
    }
  }
}

}  // namespace
}  // namespace edgewise
