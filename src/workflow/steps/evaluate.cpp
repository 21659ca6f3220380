#include "workflow/steps/evaluate.h"


namespace edgewise {

std::vector<Result<Evaluation>> evaluate(const Target& target, std::span<const Artifact> artifacts, const EvaluateJob& job) {
  std::optional<Journal> journal;
  if (job.name.empty()) {
    journal.emplace();
  } else {
    journal.emplace(journal_name(job.name, job.loader, target));
  }
  if (job.is_fresh) journal->forget_earlier();

  std::vector<Result<Evaluation>> evaluations = evaluate_variants(target, artifacts, job.task,
      {job.loader, *journal, job.progress, job.concurrent_targets, job.decoded, job.done_elsewhere});
  const auto lost_device = [](const Result<Evaluation>& one) { return !one.ok() && one.error().kind() == ErrorKind::kDevice; };
  if (std::ranges::none_of(evaluations, lost_device)) journal->discard();
  return evaluations;
}

}  // namespace edgewise
