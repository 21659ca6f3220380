#include <algorithm>
#include <cstdio>

#include "base/text.h"
#include "cli/console.h"
#include "cli/model_flags.h"
#include "cli/output.h"
#include "compiler/emit/compile.h"
#include "engine/runtime/session.h"
#include "host/text_file.h"
#include "report/inspection.h"

namespace edgewise::cli {
namespace {

using analysis::BuiltInProfile;
using analysis::TargetProfile;

std::string profile_names() {
  return join(analysis::built_in_profiles(), [](const BuiltInProfile& profile) { return profile.name; });
}

Result<BuiltInProfile> find_profile(const std::string& name) {
  for (const BuiltInProfile& profile : analysis::built_in_profiles()) {
    if (profile.name == name) return profile;
  }
  return invalid("unknown target '{}'", name)
      .hint("choose from: {}; or name a profile's file", profile_names());
}

Result<TargetProfile> load_profile(const std::string& target) {
  const Result<BuiltInProfile> built_in = find_profile(target);
  if (built_in.ok()) return analysis::parse_target_profile(std::string(built_in->yaml));
  std::error_code unknown;
  if (target.find_first_of("./") == std::string::npos && !std::filesystem::exists(target, unknown))
    return built_in.error();
  const FileBytes file = EW_TRY(FileBytes::open(target));
  const std::string yaml = EW_TRY(decode_yaml(file.text()).within("{}", target));
  return analysis::parse_target_profile(yaml).within("{}", target);
}

Result<void> compile_and_load(const Graph& graph) {
  EW_TRY(Session::create(EW_TRY(compile(graph))));
  return {};
}

class InspectCommand : public Command {
 public:
  Help help() const override {
    return {"inspect", "Show what is in a model, and whether it fits a target",
            "edgewise inspect a.onnx b.onnx --target kl720 -o report.xlsx"};
  }

  void declare(Flags& flags) override {
    flags.several({"MODEL", "...", "One or more models"}, models_);
    flags.text({"--target", "NAME|FILE", profile_names()}, target_);
    flags.text({"--print-target", "NAME", "Print a target's profile, to copy and edit"}, printed_target_);
    flags.repeated({"-o,--output", "FILE", "Also write a .xlsx, .csv or .json file"}, outputs_);
    flags.text({"--sheet", "NAME", "What a .csv holds: models (default), layers, weights or findings"},
               sheet_);
    flags.toggle("--brief", "Print no layers or weights, as with several models", is_brief_);
    flags.toggle("--strict", "Exit 1 on a finding, or unless the target is known to fit", is_strict_);
    model_.declare_options(flags);
  }

  Result<Outcome> run(Console& console) override {
    if (models_.empty() == printed_target_.empty())
      return invalid("give either MODEL or --print-target").hint("see edgewise inspect --help");
    if (models_.empty() && !outputs_.empty())
      return invalid("--print-target takes no -o").hint("redirect it with >");
    if (models_.empty()) return console.print(PrintedProfile{EW_TRY(find_profile(printed_target_))});
    if (!target_.empty()) profile_ = EW_TRY(load_profile(target_).within("--target"));
    inputs_.assign(models_.begin(), models_.end());
    inputs_.emplace_back(target_);
    EW_TRY(check_outputs());

    const InspectResults results = inspect_all(console.progress());
    if (models_.size() == 1 && !results.failures.empty()) return results.failures[0].error;
    for (const InspectResults::Failure& failure : results.failures)
      std::fprintf(stderr, "error: %s\n", failure.error.describe().c_str());
    EW_TRY(check_outputs());  // now that the models' other files are known
    for (size_t i = 0; i < outputs_.size() && !results.models.empty(); ++i)
      EW_TRY(write(outputs_[i], results));
    EW_TRY(console.print(results));
    if (!results.failures.empty()) {
      return Error(results.failures[0].error.kind(), fmt::format("{} of {} models could not be inspected",
                                                                 results.failures.size(), models_.size()));
    }
    const bool is_clean = std::all_of(results.models.begin(), results.models.end(),
                                      [](const Inspection& model) { return model.is_clean(); });
    return is_strict_ && !is_clean ? Outcome::kThresholdMissed : Outcome::kDone;
  }

 private:
  InspectResults inspect_all(const Progress& progress) {
    InspectResults results{.is_brief = is_brief_ || models_.size() > 1};
    for (const std::string& given : models_) {
      Result<Inspection> inspection = inspect_one(given);
      if (inspection.ok()) {
        results.models.push_back(inspection.take());
      } else {
        results.failures.push_back({public_name(given), inspection.error()});
      }
      progress("Inspecting", std::ssize(results.models) + std::ssize(results.failures), std::ssize(models_));
    }
    return results;
  }

  Result<Inspection> inspect_one(const std::string& given) {
    const OpenedModel opened = EW_TRY(model_.open(given, reference_backend()));
    inputs_.insert(inputs_.end(), opened.files.begin(), opened.files.end());
    return inspect(*opened.model, opened.options.import, profile_ ? &*profile_ : nullptr, compile_and_load);
  }

  Result<void> check_outputs() const {
    EW_TRY(chosen_sheet({}));
    for (const std::string& output : outputs_) {
      EW_TRY(check_output(output, inputs_));
      if (const std::string kind = extension_of(output); kind != ".xlsx" && kind != ".csv" && kind != ".json")
        return invalid("{}: the format is not known", output).hint("end the name in .xlsx, .csv or .json");
    }
    return {};
  }

  Result<Sheet> chosen_sheet(const InspectResults& results) const {
    std::vector<Sheet> sheets = as_sheets(results);
    for (Sheet& sheet : sheets) {
      if (sheet.name == sheet_) return std::move(sheet);
    }
    return invalid("--sheet: unknown sheet '{}'", sheet_)
        .hint("choose from: {}", join(sheets, [](const Sheet& sheet) { return sheet.name; }));
  }

  Result<void> write(const Path& path, const InspectResults& results) const {
    if (extension_of(path) == ".xlsx") return write_workbook(path, as_sheets(results));
    return write_file(
        path, extension_of(path) == ".json" ? as_json(results) : as_csv(EW_TRY(chosen_sheet(results))));
  }

  ModelFlags model_{ModelFlags::Takes::kOnnx};
  std::vector<std::string> models_, outputs_;
  std::string target_, printed_target_, sheet_ = "models";
  bool is_brief_ = false, is_strict_ = false;
  std::optional<TargetProfile> profile_;
  std::vector<Path> inputs_;  // which no output may replace
};

}  // namespace

std::unique_ptr<Command> inspect_command() { return std::make_unique<InspectCommand>(); }

}  // namespace edgewise::cli
