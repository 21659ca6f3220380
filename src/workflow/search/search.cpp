#include "workflow/search/search.h"

#include <algorithm>
#include <numeric>

#include "evaluation/data/sampling.h"
#include "evaluation/inference/calibration.h"
#include "evaluation/tasks/evaluate.h"
#include "workflow/steps/evaluate.h"

namespace edgewise {
namespace {

// Past this share of the MACs, a layer is kept in float only for a loss that is statistically significant.
constexpr double kMaxSpeculativeMacShare = 0.1;
constexpr int kMaxConfirmations = 3;
constexpr size_t kMaxToPrune = 8;

using Choice = std::vector<size_t>;  // the layers to keep in float, as indices into the ranking

// Scores choices on one half of the samples. Integer steps give the same bits on every CPU, so it uses the
// host.
class ChoiceScorer {
 public:
  ChoiceScorer(const SearchArgs& args, const DataLoader& loader, const Target& host)
      : args_(args), loader_(loader), host_(host) {}

  Result<void> score_float(const Graph& graph) {
    float_ = EW_TRY(score(graph, "scoring the float model"));
    float_.score_against(float_);
    if (!float_.primary().estimate())
      return invalid("half of the samples cannot define {}", float_.primary().key)
          .hint("give more with --data");
    return {};
  }

  const Evaluation& of_float() const { return float_; }
  double max_drop() const { return args_.budget.max_drop_from(float_.primary()); }

  Result<AccuracyCheck> verdict_on(const Choice& choice,
                                   const std::function<Result<Variant>(const Choice&)>& build) {
    if (verdicts_.contains(choice)) return verdicts_.at(choice);
    Evaluation evaluation =
        EW_TRY(score(EW_TRY(build(choice)).graph, fmt::format("trying {} in float", choice.size())));
    evaluation.score_against(float_);
    return verdicts_[choice] =
               AccuracyCheck::between(float_, evaluation, max_drop()).value_or(AccuracyCheck{});
  }

 private:
  Result<Evaluation> score(const Graph& graph, const std::string& activity) const {
    const Artifact artifact = EW_TRY(plan_of(graph));
    const Progress progress = [&](std::string_view, int64_t done, int64_t total) {
      args_.options.progress(activity, done, total);
    };
    return evaluate(host_, artifact, {loader_, args_.task, progress});
  }

  const SearchArgs& args_;
  const DataLoader& loader_;
  const Target& host_;
  Evaluation float_;
  std::map<Choice, AccuracyCheck> verdicts_;
};

bool keeps_budget(const AccuracyCheck& verdict) { return verdict.within_budget; }
bool may_keep_budget(const AccuracyCheck& verdict) {
  return verdict.within_budget || !verdict.change.is_resolved();
}

class MixedPrecisionSearch {
 public:
  MixedPrecisionSearch(const SearchArgs& args, Quantizer& quantizer, const Target& host)
      : args_(args),
        quantizer_(quantizer),
        host_(host),
        searched_(args, args.sets.searched, host),
        held_out_(args, args.sets.held_out, host) {}

  Result<SearchResult> run() {
    for (ChoiceScorer* scorer : {&searched_, &held_out_}) EW_TRY(scorer->score_float(quantizer_.graph()));
    Choice choice;
    if (!keeps_budget(EW_TRY(verdict_of(searched_, choice)))) {
      EW_TRY(rank());
      choice = EW_TRY(extend_until(choice, remaining(choice), may_keep_budget));
      choice = EW_TRY(extend_until(choice, cheap_remaining(choice), keeps_budget));
      choice = EW_TRY(pruned(choice));
    }
    Search search{.metric = held_out_.of_float().primary(),
                  .max_drop = held_out_.max_drop(),
                  .searched = searched_.of_float().samples,
                  .held_out = held_out_.of_float().samples,
                  .calibrated = args_.options.calibrator->data().samples};
    while (true) {
      search.verdict = EW_TRY(verdict_of(held_out_, choice));
      if (++search.confirmations == kMaxConfirmations || keeps_budget(search.verdict)) break;
      EW_TRY(rank());
      const Choice more = may_keep_budget(search.verdict) ? cheap_remaining(choice) : remaining(choice);
      if (more.empty()) break;
      choice =
          extended(choice, more, std::min(more.size(), std::max(2 * choice.size(), ranking_.size() / 8 + 1)));
    }
    for (const size_t place : choice) ranking_[place].is_float = true;
    search.layers = ranking_;
    Variant variant = EW_TRY(build(choice));
    return SearchResult{std::move(variant), std::move(search)};
  }

 private:
  Result<void> rank() {
    if (!ranking_.empty()) return {};
    constexpr int64_t kMaxSamples = 32;
    const DataLoader& searched = args_.sets.searched;
    const DataLoader subset_loader{at_most(searched.dataset, kMaxSamples * searched.input_spec.batch),
                                   searched.input_spec};
    const CalibrationData samples =
        calibration_data(EW_TRY(ReadableSamples::of(subset_loader, "reading samples", ignore_progress)));
    ranking_ = EW_TRY(rank_layers(quantizer_, samples,
                                  args_.target.device->is_emulated() ? host_ : args_.target, args_.options));
    return {};
  }

  Result<Variant> build(const Choice& choice) {
    std::vector<size_t> float_layers;
    for (const size_t place : choice) float_layers.push_back(ranking_[place].index);
    return quantizer_.build(float_layers);
  }

  Result<AccuracyCheck> verdict_of(ChoiceScorer& scorer, const Choice& choice) {
    return scorer.verdict_on(choice, [this](const Choice& wanted) { return build(wanted); });
  }

  // The other layers in order, less the last, since a model with none quantized is no variant.
  Choice remaining(const Choice& choice) const {
    Choice others(ranking_.size());
    std::iota(others.begin(), others.end(), 0);
    std::erase_if(others, [&](size_t place) { return std::ranges::count(choice, place) > 0; });
    others.pop_back();
    return others;
  }

  Choice cheap_remaining(const Choice& choice) const {
    double share = 0;
    for (const size_t place : choice) share += ranking_[place].mac_share;
    Choice cheap;
    for (const size_t place : remaining(choice)) {
      if (share + ranking_[place].mac_share > kMaxSpeculativeMacShare) continue;
      share += ranking_[place].mac_share;
      cheap.push_back(place);
    }
    return cheap;
  }

  static Choice extended(Choice choice, const Choice& more, size_t count) {
    choice.insert(choice.end(), more.begin(), more.begin() + static_cast<int64_t>(count));
    return choice;
  }

  // Adds the shortest prefix of `more` that passes, by exponential and then binary search, or else all of it.
  Result<Choice> extend_until(const Choice& choice, const Choice& more,
                              bool (*passes)(const AccuracyCheck&)) {
    size_t too_few = 0, enough = 0;
    while (!passes(EW_TRY(verdict_of(searched_, extended(choice, more, enough))))) {
      if (enough == more.size()) return extended(choice, more, enough);
      too_few = enough;
      enough = std::min(std::max<size_t>(2 * enough, 1), more.size());
    }
    while (too_few + 1 < enough) {
      const size_t middle = (too_few + enough) / 2;
      (passes(EW_TRY(verdict_of(searched_, extended(choice, more, middle)))) ? enough : too_few) = middle;
    }
    return extended(choice, more, enough);
  }

  // Cheap layers rank high, and may have been chosen only on the way to the one that mattered.
  Result<Choice> pruned(Choice choice) {
    if (choice.size() > kMaxToPrune || !keeps_budget(EW_TRY(verdict_of(searched_, choice)))) return choice;
    for (const size_t place : Choice(choice.rbegin(), choice.rend())) {
      Choice fewer = choice;
      std::erase(fewer, place);
      if (keeps_budget(EW_TRY(verdict_of(searched_, fewer)))) choice = fewer;
    }
    return choice;
  }

  const SearchArgs& args_;
  Quantizer& quantizer_;
  const Target& host_;
  ChoiceScorer searched_, held_out_;
  std::vector<RankedLayer> ranking_;  // made when it is first needed
};

}  // namespace

Result<SearchSets> SearchSets::of(const DataLoader& loader, uint64_t seed) {
  const int64_t size = loader.dataset->size();
  if (size < 2)
    return invalid("auto needs samples to search on and others to confirm on, and there is only one")
        .hint("give some hundreds with --data");
  const std::vector<int64_t> searched = stratified_indices(*loader.dataset, size / 2, seed);
  return SearchSets{{subset(loader.dataset, searched), loader.input_spec},
                    {subset(loader.dataset, other_indices(size, searched)), loader.input_spec}};
}

DataLoader SearchSets::without_held_out(const DataLoader& calibration) const {
  ThreadPool pool(available_cores());
  const auto hashes_of = [&](const Dataset& dataset) {
    std::vector<std::optional<uint64_t>> hashes(dataset.size());
    pool.for_each(dataset.size(), [&](int64_t i, int /*thread*/) {
      if (const Result<Sample> sample = dataset.load(i); sample.ok()) hashes[i] = content_hash(*sample);
    });
    return hashes;
  };
  std::vector<std::optional<uint64_t>> held = hashes_of(*held_out.dataset);
  std::ranges::sort(held);
  std::vector<int64_t> others;
  for (int64_t i = 0; const std::optional<uint64_t>& hash : hashes_of(*calibration.dataset)) {
    if (!hash || !std::ranges::binary_search(held, hash)) others.push_back(i);
    ++i;
  }
  if (others.empty()) return {at_most(searched.dataset, calibration.dataset->size()), searched.input_spec};
  return std::ssize(others) == calibration.dataset->size()
             ? calibration
             : DataLoader{subset(calibration.dataset, others), calibration.input_spec};
}

Result<SearchResult> search_for_budget(const SearchArgs& args) {
  EW_TRY(check_target_supports(args.recipe, *args.options.target));
  const Target host = EW_TRY(Target::host());
  Quantizer quantizer = EW_TRY(Quantizer::prepare(args.model, args.recipe.scheme, args.options));
  return MixedPrecisionSearch(args, quantizer, host).run();
}

}  // namespace edgewise
