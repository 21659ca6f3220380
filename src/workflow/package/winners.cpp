#include "workflow/package/winners.h"

#include "base/text.h"
#include "host/sha256.h"

namespace edgewise {
namespace {

// A package must not lack what the project has, unless that is asked for.
Result<void> check_is_whole(const SweepResults& sweep, const WinnerChoice& choice) {
  if (!sweep.is_complete) return invalid("the sweep did not finish").hint("run it again");
  const std::string names = join(sweep.models, [](const ModelResults& model) { return model.name; });
  for (const std::string& name : choice.models) {
    if (std::ranges::count(sweep.models, name, &ModelResults::name) == 0)
      return invalid("--only: it has no model '{}'", name).hint("choose from: {}", names);
  }
  const FilteredOut& filtered_out = sweep.filtered_out;
  if (!filtered_out.models.empty() && choice.models.empty())
    return invalid("the sweep left out the project's model {}", join(filtered_out.models))
        .hint(
            "sweep the whole project, which takes what it can from the cache; or package a part with --only, "
            "from: {}",
            names);
  if (!filtered_out.devices.empty() && choice.device.empty())
    return invalid("the sweep left out the project's device {}", join(filtered_out.devices))
        .hint("sweep the whole project, or name a device that was measured with --winner-on");
  return {};
}

Result<DeviceResults> winning_device(const ModelResults& model, const std::string& device) {
  const auto settings = [](const VariantResult* row) {
    return std::tie(row->compiled->artifact.sha256, row->backend, row->target->backend_flags,
                    row->target->threads);
  };
  const std::vector<DeviceResults> groups = model.by_device();
  const std::string devices = join(groups, [](const DeviceResults& group) { return group.device(); });
  const DeviceResults* winner = nullptr;
  for (const DeviceResults& group : groups) {
    if (!device.empty() && group.device() != device) continue;
    const VariantResult* row = group.recommended;
    if (!row || !row->compiled || !row->target)
      return invalid("the sweep recommends no variant on '{}'", group.device())
          .hint("name a plan to package{}", groups.size() > 1 ? ", or choose a device with --winner-on" : "");
    if (winner && settings(winner->recommended) != settings(row))
      return invalid("its winners, or their settings, differ between devices")
          .hint("choose --winner-on from: {}", devices);
    if (!winner || row->budgets.is_unconfirmed) winner = &group;  // a doubt on any device is kept
  }
  if (winner) return *winner;
  return invalid("it was not measured on '{}'", device).hint("choose --winner-on from: {}", devices);
}

Result<package::Model> winner_of(const ModelResults& swept, const Path& folder, const WinnerChoice& choice,
                                 std::vector<Path>& read) {
  const DeviceResults group = EW_TRY(winning_device(swept, choice.device));
  const VariantResult& row = *group.recommended;
  const EvaluationProtocol protocol = swept.protocol.value_or(EvaluationProtocol{});
  const Result<const Backend*> backend = find_backend(row.backend);
  if (!backend.ok() || !(*backend)->runs_plans)
    return unsupported("its winner runs on {}, which only its vendor's library can", row.backend)
        .hint("ship {} with that library, or name a plan to package", row.artifact.string());
  // The folder may have moved, and a later sweep may have written there.
  const Path path = read.emplace_back(folder / row.artifact.filename());
  const FileBytes file = EW_TRY(FileBytes::open(path));
  if (EW_TRY(sha256_of(file.text())) != row.compiled->artifact.sha256)
    return invalid("{} is not the file that was measured", path.string()).hint("run the sweep again");

  auto plan = EW_TRY(open_plan(file).within("{}", path.string()));
  package::Model model{
      .name = package::model_name_from(swept.name),
      .plan = std::move(plan),
      .backend = *backend,
      .threads = std::clamp<int64_t>(row.target->threads, 1, runner::kMaxThreads),
      .recipe = row.recipe,
      .preprocess_json = protocol.preprocess ? raw_json(fields_to_write(*protocol.preprocess)).text : "null",
      .decoder_json = protocol.decoder.text,
      .is_confirmed = !row.budgets.is_unconfirmed,
      .samples_needed = row.budgets.samples_needed,
      .warnings = choice.warnings_for(group)};
  for (std::string_view flag : row.target->backend_flags) {
    if (flag.starts_with("--")) flag.remove_prefix(2);
    const size_t sign = std::min(flag.find('='), flag.size());
    model.flags.values.emplace_back(flag.substr(0, sign), flag.substr(std::min(sign + 1, flag.size())));
  }
  return model;
}

}  // namespace

Result<std::vector<package::Model>> winners_of(const ResultsFile& results, const WinnerChoice& choice,
                                               std::vector<Path>& read) {
  EW_TRY(check_is_whole(results.sweep, choice));
  std::vector<package::Model> winners;
  for (const ModelResults& model : results.sweep.models) {
    if (!choice.models.empty() && std::ranges::count(choice.models, model.name) == 0) continue;
    winners.push_back(
        EW_TRY(winner_of(model, results.path.parent_path(), choice, read).within("model '{}'", model.name)));
  }

  return winners;
}

}  // namespace edgewise
