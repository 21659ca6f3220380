#include "workflow/search/search.h"

#include <algorithm>
#include <numeric>

#include "compiler/formats/onnx_writer.h"
#include "compiler/quant/self_check.h"
#include "evaluation/data/sampling.h"
#include "evaluation/inference/calibration.h"
#include "evaluation/tasks/evaluate.h"
#include "workflow/steps/evaluate.h"

namespace edgewise {
namespace {

using Choice = std::vector<size_t>;  // the layers to raise, as indices into the ranking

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

  Result<AccuracyCheck> verdict_on(const BitWidths& widths, Quantizer& quantizer) {
    if (verdicts_.contains(widths)) return verdicts_.at(widths);
    const auto raised = std::ranges::count_if(widths, [](BitWidth width) { return width > BitWidth::k8; });
    Evaluation evaluation = EW_TRY(
        score(EW_TRY(quantizer.build(widths)).graph, fmt::format("trying {} in higher precision", raised)));
    evaluation.score_against(float_);
    return verdicts_[widths] =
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
  std::map<BitWidths, AccuracyCheck> verdicts_;
};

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
    Search search{.metric = held_out_.of_float().primary(),
                  .max_drop = held_out_.max_drop(),
                  .searched = searched_.of_float().samples,
                  .held_out = held_out_.of_float().samples,
                  .calibrated = args_.options.calibrator->data().samples};
    // A size that nothing reaches is not worth any accuracy.
    if (args_.max_bytes && (EW_TRY(bytes_of_variant(quantizer_.default_widths())) <= *args_.max_bytes ||
                            EW_TRY(bytes_of_variant(smallest_widths())) <= *args_.max_bytes))
      max_bytes_ = args_.max_bytes;
    BitWidths widths;
    for (const BitWidth width : raised_widths()) {
      raised_width_ = width;
      widths = EW_TRY(widths_of(EW_TRY(confirmed(EW_TRY(searched_choice()), search))));
      if (search.verdict.within_budget) break;
    }
    if (std::ranges::count(widths, BitWidth::k4) > 0) EW_TRY(rank());
    for (RankedLayer& layer : ranking_) {
      layer.bits = static_cast<int64_t>(widths[layer.index]);
      layer.is_raised = widths[layer.index] > BitWidth::k8;
    }
    search.layers = ranking_;
    if (args_.max_bytes) search.within_size = EW_TRY(bytes_of_variant(widths)) <= *args_.max_bytes;
    Variant variant = EW_TRY(quantizer_.build(widths));
    return SearchResult{std::move(variant), std::move(search)};
  }

 private:
  // What sensitive layers may become, in the order to try. float16 weights are no faster than float32 ones,
  // so they serve only a limit on size.
  BitWidths raised_widths() const {
    if (quantizer_.fallback_width() == BitWidth::k16) return {BitWidth::k16, BitWidth::k32};
    return {max_bytes_ ? BitWidth::k16 : BitWidth::k32};
  }

  BitWidths smallest_widths() const {
    BitWidths widths = quantizer_.default_widths();
    for (size_t i = 0; i < widths.size(); ++i) {
      if (quantizer_.ops()[i].kind == QuantizableOp::Kind::kLayer && args_.options.target->has_mixed_integers)
        widths[i] = BitWidth::k4;
    }
    return widths;
  }

  Result<CalibrationData> ranking_samples() const {
    constexpr int64_t kMaxSamples = 32;
    const DataLoader& searched = args_.sets.searched;
    const DataLoader subset_loader{at_most(searched.dataset, kMaxSamples * searched.input_spec.batch),
                                   searched.input_spec};
    return calibration_data(EW_TRY(ReadableSamples::of(subset_loader, "reading samples", ignore_progress)));
  }

  Result<void> rank() {
    if (!ranking_.empty()) return {};
    ranking_ = EW_TRY(rank_layers(quantizer_, EW_TRY(ranking_samples()),
                                  args_.target.device->is_emulated() ? host_ : args_.target, args_.options));
    return {};
  }

  // A back end ships either the plan or the ONNX file, so the larger counts.
  Result<int64_t> bytes_of_variant(const BitWidths& widths) {
    const Graph graph = EW_TRY(quantizer_.build(widths)).graph;
    constexpr int64_t kRoomForMetadata = 4096;
    const int64_t as_onnx = std::ssize(EW_TRY(serialize_onnx(graph, {})).model) + kRoomForMetadata;
    return std::max(as_onnx, std::ssize(EW_TRY(plan_of(graph)).file.bytes()));
  }

  // Raises the chosen layers, and then gives 4 bits to as many others as the size needs.
  Result<BitWidths> widths_of(const Choice& choice) {
    BitWidths widths = quantizer_.default_widths();
    for (const size_t place : choice) widths[ranking_[place].index] = raised_width_;
    if (!max_bytes_ || !args_.options.target->has_mixed_integers) return widths;
    for (size_t next = 0;;) {
      int64_t excess = EW_TRY(bytes_of_variant(widths)) - *max_bytes_;
      if (excess <= 0) return widths;
      if (!four_bit_order_)
        four_bit_order_ = EW_TRY(rank_for_four_bits(quantizer_, EW_TRY(ranking_samples()), args_.options));
      if (next == four_bit_order_->size()) return widths;
      for (; excess > 0 && next < four_bit_order_->size(); ++next) {
        const size_t index = (*four_bit_order_)[next];
        if (widths[index] != BitWidth::k8) continue;
        widths[index] = BitWidth::k4;
        excess -= quantizer_.ops()[index].weights / 2;
      }
    }
  }

  // Under a limit on size, raising more layers can do harm, since it forces 4 bits on others.
  Result<Choice> more_accurate(ChoiceScorer& scorer, const Choice& first, const Choice& second) {
    const double change = EW_TRY(scorer.verdict_on(EW_TRY(widths_of(first)), quantizer_)).change.value;
    const double other = EW_TRY(scorer.verdict_on(EW_TRY(widths_of(second)), quantizer_)).change.value;
    return scorer.of_float().primary().gain(other - change) > 0 ? second : first;
  }

  Result<bool> keeps_budget(const Choice& choice) {
    return EW_TRY(searched_.verdict_on(EW_TRY(widths_of(choice)), quantizer_)).within_budget;
  }

  // The other layers that may be raised, in order. One is always left, since a model with none quantized is
  // no variant. Under a limit on size, a layer must fit in what the others can give up.
  Result<Choice> remaining(const Choice& choice) {
    EW_TRY(rank());
    if (args_.options.target->fallback == QuantType::kInt8) return Choice();
    Choice others(ranking_.size());
    std::iota(others.begin(), others.end(), 0);
    std::erase_if(others, [&](size_t place) { return std::ranges::count(choice, place) > 0; });
    others.pop_back();
    if (!max_bytes_) return others;
    BitWidths smallest = smallest_widths();
    for (const size_t place : choice) smallest[ranking_[place].index] = raised_width_;
    int64_t room = *max_bytes_ - EW_TRY(bytes_of_variant(smallest));
    std::erase_if(others, [&](size_t place) {
      const int64_t added =
          quantizer_.ops()[ranking_[place].index].weights * (static_cast<int>(raised_width_) - 4) / 8;
      return added > room || (room -= added) < 0;
    });
    return others;
  }

  static Choice extended(Choice choice, const Choice& more, size_t count) {
    choice.insert(choice.end(), more.begin(), more.begin() + static_cast<int64_t>(count));
    return choice;
  }

  // The shortest prefix of the ranking that keeps the budget, by exponential and then binary search, less the
  // layers that it turns out not to need. Where none does, the most accurate that was tried.
  Result<Choice> searched_choice() {
    if (EW_TRY(keeps_budget({}))) return Choice();
    const Choice all = EW_TRY(remaining({}));
    Choice best;
    size_t too_few = 0, enough = 0;
    while (!EW_TRY(keeps_budget(extended({}, all, enough)))) {
      best = EW_TRY(more_accurate(searched_, best, extended({}, all, enough)));
      if (enough == all.size()) return best;
      too_few = enough;
      enough = std::min(std::max<size_t>(2 * enough, 1), all.size());
    }
    while (too_few + 1 < enough) {
      const size_t middle = (too_few + enough) / 2;
      (EW_TRY(keeps_budget(extended({}, all, middle))) ? enough : too_few) = middle;
    }
    return pruned(extended({}, all, enough));
  }

  // Cheap layers rank high, and may have been chosen only on the way to one that mattered. The costliest are
  // tried first.
  Result<Choice> pruned(Choice choice) {
    Choice order(choice.rbegin(), choice.rend());
    std::ranges::stable_sort(order, std::greater(), [&](size_t place) { return ranking_[place].cost; });
    for (const size_t place : order) {
      Choice fewer = choice;
      std::erase(fewer, place);
      if (EW_TRY(keeps_budget(fewer))) choice = fewer;
    }
    return choice;
  }

  // Raises twice as many layers each time that the held-out samples refute a choice. Where they refute all,
  // gives the most accurate.
  Result<Choice> confirmed(Choice choice, Search& search) {
    for (Choice best = choice;;) {
      best = EW_TRY(more_accurate(held_out_, best, choice));
      search.verdict = EW_TRY(held_out_.verdict_on(EW_TRY(widths_of(best)), quantizer_));
      ++search.confirmations;
      const Choice more = search.verdict.within_budget ? Choice() : EW_TRY(remaining(choice));
      if (more.empty()) return best;
      choice =
          extended(choice, more, std::min(more.size(), std::max(choice.size(), ranking_.size() / 16 + 1)));
    }
  }

  const SearchArgs& args_;
  Quantizer& quantizer_;
  const Target& host_;
  ChoiceScorer searched_, held_out_;
  std::optional<int64_t> max_bytes_;
  BitWidth raised_width_ = BitWidth::k32;
  // Each ranking is made when it is first needed.
  std::vector<RankedLayer> ranking_;
  std::optional<std::vector<size_t>> four_bit_order_;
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
  Quantizer quantizer =
      EW_TRY(self_check(args.model, args.recipe.scheme, args.options, /*may_raise=*/false)).quantizer;
  return MixedPrecisionSearch(args, quantizer, host).run();
}

}  // namespace edgewise
