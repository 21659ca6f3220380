#include "engine/opencl/tuner.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace edgewise::opencl {
namespace {

// All that its time depends on. Floats, such as scales, are left out.
std::string signature(const Way& way) {
  std::string text;
  for (const Launch& launch : way.launches) {
    text += fmt::format("{} {} {} ", launch.entry_name(), launch.definitions,
                        fmt::join(launch.group.value_or(Range{}), "x"));
    for (const Launch::Argument& argument : launch.arguments) {
      if (const auto* ints = std::get_if<std::vector<int32_t>>(&argument))
        text += fmt::format("{};", fmt::join(*ints, ","));
    }
  }
  return text;
}

std::optional<Shape> find_numbers(Cache& cache, const std::string& question) {
  const std::optional<std::span<const std::byte>> bytes = cache.find(question);
  if (!bytes || bytes->empty() || bytes->size() % sizeof(int64_t) != 0) return std::nullopt;
  Shape numbers(bytes->size() / sizeof(int64_t));
  std::memcpy(numbers.data(), bytes->data(), bytes->size());
  return numbers;
}

// A winner is the number of a way, and then for each launch its group and whether it is specialized.
std::optional<Way> way_of(const Ways& ways, const Shape& winner) {
  if (winner[0] < 0 || winner[0] >= std::ssize(ways)) return std::nullopt;
  Way way = ways[winner[0]];
  if (winner.size() != 1 + 3 * way.launches.size()) return std::nullopt;
  for (const int64_t* own = winner.data() + 1; Launch & launch : way.launches) {
    launch.group = {own[0], own[1]};
    launch.is_specialized = own[2] != 0;
    own += 3;
  }
  return way;
}

}  // namespace

Result<Tuner::Trial> Tuner::set_up(const Way& way) const {
  Uses uses;
  for (const Launch& launch : way.launches) uses.push_back(launch.operands());
  Trial trial{EW_TRY(Buffers::allocate(context_, uses))};
  for (const Launch& launch : way.launches) {
    trial.kernels.push_back(EW_TRY(Kernel::bind(context_, programs_, trial.buffers, launch)));
    heartbeat_();
  }
  return trial;
}

// Measuring must keep to the limit too, so slices start small and grow. They aim below it, since a later run
// may find the device slower.
Result<Tuner::Timing> Tuner::time_in_slices(const Kernel& kernel) const {
  constexpr double kAim = 0.7, kFastestGrowth = 4;
  Timing timing;
  for (int64_t first = 0, count = 1; first < kernel.groups();) {
    const double seconds = EW_TRY(kernel.time(first, count));
    const double growth = std::min(kAim * limit_ / std::max(seconds, 1e-9), kFastestGrowth);
    timing.seconds += seconds;
    if (timing.slice == 0 || (count >= timing.slice && seconds <= limit_))
      timing = {timing.seconds, count, seconds};
    first += count;
    count = std::min(std::max<int64_t>(std::llround(std::floor(count * growth)), 1), kernel.groups() - first);
  }
  // The slices have shown that the whole is short enough.
  if (timing.seconds <= kAim * limit_) return Timing{timing.seconds, kernel.groups(), timing.seconds};
  return timing;
}

Result<double> Tuner::time(std::span<const Kernel> kernels) const {
  heartbeat_();
  if (limit_ == 0) return Kernel::time_together(kernels);
  double seconds = 0;
  for (const Kernel& kernel : kernels) seconds += EW_TRY(time_in_slices(kernel)).seconds;
  return seconds;
}

// The two take turns, since clocks drift with load and heat. It must win by a margin, so that noise does not
// choose.
Result<bool> Tuner::beats(std::span<const Kernel> challenger, std::span<const Kernel> champion) const {
  constexpr size_t kLeastTurns = 5, kMostTurns = 21;
  constexpr double kEnoughSeconds = 0.02, kMargin = 0.97, kHopeless = 1.3;
  if (!time(challenger).ok()) return false;  // a first run may compile, or be refused
  std::vector<double> ratios;
  for (double spent = 0; ratios.size() < (spent < kEnoughSeconds ? kMostTurns : kLeastTurns);) {
    const double theirs = EW_TRY(time(champion)), ours = EW_TRY(time(challenger));
    ratios.push_back(theirs > 0 ? ours / theirs : 1);
    spent += ours + theirs;
    if (ratios.size() == 2 && std::min(ratios[0], ratios[1]) > kHopeless) return false;
  }
  std::sort(ratios.begin(), ratios.end());
  return ratios[ratios.size() / 2] < kMargin;
}

// Gives its group, and whether it is specialized.
Result<Shape> Tuner::refine(Launch launch, Kernel best, const Buffers& buffers) const {
  constexpr Range kGroups[] = {{1, 16}, {4, 4},  {16, 1}, {4, 16}, {16, 4},
                               {1, 64}, {64, 1}, {4, 64}, {64, 4}, {1, 1}};
  constexpr double kWorthACompile = 100e-6;  // starting a launch takes a good part of this
  const Range usual = best.group();
  const double seconds = std::min(EW_TRY(time({&best, 1})), EW_TRY(time({&best, 1})));
  if (launch.needs_its_group || seconds < kWorthACompile / 4) return Shape{usual[0], usual[1], 0};
  for (const Range& group : kGroups) {
    if (group == usual || !best.allows(group) || group[0] >= 4 * launch.items[0] ||
        group[1] >= 4 * launch.items[1])
      continue;
    if (product(group) == 1 && product(launch.items) > 64) continue;
    Kernel other = best;
    other.set_group(group);
    if (EW_TRY(beats({&other, 1}, {&best, 1}))) best = other;
  }
  if (seconds < kWorthACompile) return Shape{best.group()[0], best.group()[1], 0};
  launch.group = best.group();
  launch.is_specialized = true;
  const Result<Kernel> specialized = Kernel::bind(context_, programs_, buffers, launch);
  return Shape{best.group()[0], best.group()[1],
               specialized.ok() && EW_TRY(beats({&*specialized, 1}, {&best, 1}))};
}

// A way that the device has no room or no compiler for only drops out, unless all do.
Result<Shape> Tuner::find_winner(const Ways& ways) const {
  std::optional<Error> refusal;
  std::optional<Trial> best;
  Shape winner = {0};
  for (int64_t i = 0; i < std::ssize(ways); ++i) {
    Result<Trial> trial = set_up(ways[i]);
    if (trial.ok() && !best) {
      if (const Result<double> ran = time(trial->kernels); !ran.ok()) trial = ran.error();
    }
    if (!trial.ok()) {
      refusal = refusal.value_or(trial.error());
    } else if (!best || EW_TRY(beats(trial->kernels, best->kernels))) {
      best = trial.take();
      winner[0] = i;
    }
  }
  if (!best) return *refusal;
  for (size_t i = 0; i < best->kernels.size(); ++i) {
    const Shape own = EW_TRY(refine(ways[winner[0]].launches[i], best->kernels[i], best->buffers));
    winner.insert(winner.end(), own.begin(), own.end());
  }
  return winner;
}

// Only building a kernel tells whether it can have the group that it needs. The last way needs none.
Result<Way> Tuner::untuned(const Ways& ways) const {
  for (const Way& way : ways) {
    bool fits = true;
    for (const Launch& launch : way.launches)
      fits = fits &&
             (!launch.needs_its_group || product(*launch.group) <= EW_TRY(programs_.largest_group(launch)));
    if (fits) return way;
  }
  return ways.back();
}

Result<void> Tuner::split(Way& way) {
  const std::string question = fmt::format(
      "{}slices for {} s of {}", programs_.checks_bounds() ? "checked " : "", limit_, signature(way));
  // Each launch's slice, and the nanoseconds of one.
  Shape numbers = find_numbers(cache_, question).value_or(Shape{});
  if (numbers.size() != 2 * way.launches.size()) {
    numbers.clear();
    const Trial trial = EW_TRY(set_up(way));
    for (const Kernel& kernel : trial.kernels) {
      EW_TRY(time_in_slices(kernel));  // a first run is slower
      const Timing timing = EW_TRY(time_in_slices(kernel));
      numbers.insert(numbers.end(), {timing.slice, std::llround(timing.slice_seconds * 1e9)});
      heartbeat_();
    }
    cache_.put(question, std::as_bytes(std::span(numbers)));
  }
  for (size_t i = 0; i < way.launches.size(); ++i) {
    way.launches[i].slice = numbers[2 * i];
    longest_ = std::max(longest_, static_cast<double>(numbers[2 * i + 1]) * 1e-9);
  }
  return {};
}

Result<Way> Tuner::choose(const Ways& ways) {
  if (ways[0].launches.empty()) return ways[0];
  std::string question = programs_.checks_bounds() ? "checked winner of " : "winner of ";
  for (const Way& way : ways) question += signature(way);
  const std::optional<Shape> earlier = find_numbers(cache_, question);
  std::optional<Way> way = earlier ? way_of(ways, *earlier) : std::nullopt;
  if (!way && tunes_) {
    const Shape winner = EW_TRY(find_winner(ways));
    cache_.put(question, std::as_bytes(std::span(winner)));
    way = way_of(ways, winner);
  }
  is_tuned_ = is_tuned_ && way;
  if (!way) way = EW_TRY(untuned(ways));
  if (limit_ > 0) EW_TRY(split(*way));
  return *way;
}

}  // namespace edgewise::opencl
