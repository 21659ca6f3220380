// The commands that read results.json.
#include "base/text.h"
#include "cli/console.h"
#include "cli/output.h"
#include "host/post.h"
#include "report/sweep/reports.h"
#include "workflow/results/results_file.h"

namespace edgewise::cli {
namespace {

std::string printed_formats() {
  std::vector<std::string_view> names;
  for (const ReportFormat& format : report_formats()) {
    if (format.text) names.push_back(format.name);
  }
  return join(names);
}

class ReportCommand : public Command {
 public:
  Help help() const override {
    return {"report", "Make a sweep's reports from its results.json",
            "edgewise report out/results.json -o report.md -o junit.xml"};
  }

  void declare(Flags& flags) override {
    flags.text({"RESULTS", "", "A results.json, or its folder (default out)"}, results_);
    flags.repeated({"-o,--output", "FILE",
                    "Write a " + join(report_formats(), [](const ReportFormat& f) { return f.extension; })},
                   outputs_);
    flags.text({"--format", "NAME", "Print " + printed_formats()}, format_);
    flags.text({"--post", "URL", "Send the JSON to this collector"}, post_);
  }

  Result<Outcome> run(Console& console) override {
    const auto format =
        std::ranges::find(report_formats(), format_.empty() ? "text" : format_, &ReportFormat::name);
    if (format == report_formats().end() || !format->text)
      return invalid("--format: '{}' cannot be printed", format_)
          .hint("choose from: {}; or write a file with -o", printed_formats());
    if (console.is_json() && !format_.empty()) return invalid("--json takes the place of --format");
    std::optional<Collector> collector;
    if (!post_.empty()) collector = EW_TRY(Collector::at(post_).within("--post"));
    const ResultsFile results = EW_TRY(ResultsFile::open(results_));
    for (const std::string& output : outputs_) {
      EW_TRY(check_output(output, {&results.path, 1}));
      EW_TRY(report_format_of(output));
    }
    for (const std::string& output : outputs_) EW_TRY(write_report(results.sweep, output));
    if (!outputs_.empty() && format_.empty()) {
      EW_TRY(console.print(WrittenFiles{{outputs_.begin(), outputs_.end()}}));
    } else {
      EW_TRY(console.write(console.is_json() ? results.json : format->text(results.sweep)));
    }
    if (collector) EW_TRY(collector->post(without_private_data(results.json)));
    return Outcome::kDone;
  }

 private:
  std::string results_ = "out", format_, post_;
  std::vector<std::string> outputs_;
};

class CompareCommand : public Command {
 public:
  Help help() const override {
    return {"compare", "Show what changed between two sweeps; exit 1 on a regression",
            "edgewise compare main/results.json out/results.json"};
  }

  void declare(Flags& flags) override {
    constexpr double kMostPercent = 1e6;
    flags.text({"OLD", "", "A results.json, or its folder", true}, old_);
    flags.text({"NEW", "", "The same", true}, new_);
    const auto tolerance = [&](const char* flag, const char* what, double& percent) {
      flags.number(
          {flag, "PERCENT", fmt::format("A change of {} that does not count (default {})", what, percent)},
          percent, 0, kMostPercent);
    };
    tolerance("--latency-tolerance", "the median", tolerances_.latency);
    tolerance("--memory-tolerance", "peak memory", tolerances_.memory);
    tolerance("--size-tolerance", "a file's size", tolerances_.size);
    flags.toggle("--allow-missing", "What NEW did not measure is no regression", tolerances_.allows_missing);
  }

  Result<Outcome> run(Console& console) override {
    const ResultsFile before = EW_TRY(ResultsFile::open(old_));
    const Comparison comparison =
        EW_TRY(Comparison::of(before.sweep, EW_TRY(ResultsFile::open(new_)).sweep, tolerances_));
    EW_TRY(console.print(comparison));
    return comparison.regressions() > 0 ? Outcome::kThresholdMissed : Outcome::kDone;
  }

 private:
  std::string old_, new_;
  Tolerances tolerances_;
};

}  // namespace

std::unique_ptr<Command> report_command() { return std::make_unique<ReportCommand>(); }
std::unique_ptr<Command> compare_command() { return std::make_unique<CompareCommand>(); }

}  // namespace edgewise::cli
