#include "engine/opencl/tuner.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace edgewise::opencl {
namespace {

// All that a candidate's time depends on. Floats, such as scales, are left out.
std::string signature(const KernelCandidate& candidate) {
  std::string text;
  for (const Launch& launch : candidate.launches) {
    text += fmt::format("{} {} {} ", launch.entry_name(), launch.definitions,
                        fmt::join(launch.group.value_or(Range{}), "x"));
    for (const Launch::Argument& argument : launch.arguments) {
      if (const auto* ints = std::get_if<std::vector<int32_t>>(&argument))
        text += fmt::format("{};", fmt::join(*ints, ","));
    }
  }
  return text;
}

std::optional<Shape> find_numbers(Cache& cache, const std::string& key) {
  const std::optional<std::span<const std::byte>> bytes = cache.find(key);
  if (!bytes || bytes->empty() || bytes->size() % sizeof(int64_t) != 0) return std::nullopt;
  Shape numbers(bytes->size() / sizeof(int64_t));
  std::memcpy(numbers.data(), bytes->data(), bytes->size());
  return numbers;
}

// A winner is the index of a candidate, and then each launch's work-group size and whether it is specialized.
std::optional<KernelCandidate> candidate_of(const Candidates& candidates, const Shape& winner) {
  if (winner[0] < 0 || winner[0] >= std::ssize(candidates)) return std::nullopt;
  KernelCandidate candidate = candidates[winner[0]];
  if (winner.size() != 1 + 3 * candidate.launches.size()) return std::nullopt;
  for (const int64_t* own = winner.data() + 1; Launch & launch : candidate.launches) {
    launch.group = {own[0], own[1]};
    launch.is_specialized = own[2] != 0;
    own += 3;
  }
  return candidate;
}

}  // namespace

Result<Tuner::BoundCandidate> Tuner::set_up(const KernelCandidate& candidate) const {
  Uses uses;
  for (const Launch& launch : candidate.launches) uses.push_back(launch.operands());
  BoundCandidate bound{EW_TRY(Buffers::allocate(context_, uses))};
  for (const Launch& launch : candidate.launches) {
    bound.kernels.push_back(EW_TRY(Kernel::bind(context_, programs_, bound.buffers, launch)));
    heartbeat_();
  }
  return bound;
}

// Measuring must respect the launch limit too, so slices start small and grow. They aim below the limit,
// since a later run may find the device slower.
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
  // The whole kernel fits within the limit.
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

// The two run alternately, since clocks drift with load and heat. The challenger must win by a margin, so
// that noise does not decide.
Result<bool> Tuner::beats(std::span<const Kernel> challenger, std::span<const Kernel> champion) const {
  constexpr size_t kMinRounds = 5, kMaxRounds = 21;
  constexpr double kEnoughSeconds = 0.02, kMargin = 0.97, kHopeless = 1.3;
  if (!time(challenger).ok()) return false;  // a first run may compile, or be refused
  std::vector<double> ratios;
  for (double spent = 0; ratios.size() < (spent < kEnoughSeconds ? kMaxRounds : kMinRounds);) {
    const double theirs = EW_TRY(time(champion)), ours = EW_TRY(time(challenger));
    ratios.push_back(theirs > 0 ? ours / theirs : 1);
    spent += ours + theirs;
    if (ratios.size() == 2 && std::min(ratios[0], ratios[1]) > kHopeless) return false;
  }
  std::sort(ratios.begin(), ratios.end());
  return ratios[ratios.size() / 2] < kMargin;
}

// Returns the launch's best work-group size, and whether to specialize it.
Result<Shape> Tuner::refine(Launch launch, Kernel best, const Buffers& buffers) const {
  constexpr Range kGroups[] = {{1, 16}, {4, 4},  {16, 1}, {4, 16}, {16, 4},
                               {1, 64}, {64, 1}, {4, 64}, {64, 4}, {1, 1}};
  constexpr double kWorthACompile = 100e-6;  // launch overhead is a good part of this
  const Range preferred = best.group();
  const double seconds = std::min(EW_TRY(time({&best, 1})), EW_TRY(time({&best, 1})));
  if (launch.requires_group || seconds < kWorthACompile / 4) return Shape{preferred[0], preferred[1], 0};
  for (const Range& group : kGroups) {
    if (group == preferred || !best.allows(group) || group[0] >= 4 * launch.items[0] ||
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

// A candidate that the device cannot allocate or compile is skipped. That is an error only if all fail.
Result<Shape> Tuner::find_winner(const Candidates& candidates) const {
  std::optional<Error> failure;
  std::optional<BoundCandidate> best;
  Shape winner = {0};
  for (int64_t i = 0; i < std::ssize(candidates); ++i) {
    Result<BoundCandidate> bound = set_up(candidates[i]);
    if (bound.ok() && !best) {
      if (const Result<double> ran = time(bound->kernels); !ran.ok()) bound = ran.error();
    }
    if (!bound.ok()) {
      failure = failure.value_or(bound.error());
    } else if (!best || EW_TRY(beats(bound->kernels, best->kernels))) {
      best = bound.take();
      winner[0] = i;
    }
  }
  if (!best) return *failure;
  for (size_t i = 0; i < best->kernels.size(); ++i) {
    const Shape own = EW_TRY(refine(candidates[winner[0]].launches[i], best->kernels[i], best->buffers));
    winner.insert(winner.end(), own.begin(), own.end());
  }
  return winner;
}

// Only building a kernel tells whether its extension works, and whether its required work-group size fits.
// After one such build fails no other is tried, since each takes time.
Result<bool> Tuner::can_run(const Launch& launch) {
  if (launch.uses_extension) {
    builds_extensions_ = builds_extensions_ && programs_.kernel_for(launch).ok();
    heartbeat_();
    if (!builds_extensions_) return false;
  }
  return !launch.requires_group || product(*launch.group) <= EW_TRY(programs_.max_group_size(launch));
}

// Every step has a candidate that needs neither an extension nor a particular work-group size.
Result<KernelCandidate> Tuner::untuned(const Candidates& candidates) {
  for (const KernelCandidate& candidate : candidates) {
    bool fits = true;
    for (const Launch& launch : candidate.launches) fits = fits && EW_TRY(can_run(launch));
    if (fits) return candidate;
  }
  return candidates.back();
}

Result<void> Tuner::split(KernelCandidate& candidate) {
  const std::string key = fmt::format("{}slices for {} s of {}", programs_.checks_bounds() ? "checked " : "",
                                      limit_, signature(candidate));
  // Each launch's slice size, and the nanoseconds that one slice takes.
  Shape numbers = find_numbers(cache_, key).value_or(Shape{});
  if (numbers.size() != 2 * candidate.launches.size()) {
    numbers.clear();
    const BoundCandidate bound = EW_TRY(set_up(candidate));
    for (const Kernel& kernel : bound.kernels) {
      EW_TRY(time_in_slices(kernel));  // a first run is slower
      const Timing timing = EW_TRY(time_in_slices(kernel));
      numbers.insert(numbers.end(), {timing.slice, std::llround(timing.slice_seconds * 1e9)});
      heartbeat_();
    }
    cache_.put(key, std::as_bytes(std::span(numbers)));
  }
  for (size_t i = 0; i < candidate.launches.size(); ++i) {
    candidate.launches[i].slice = numbers[2 * i];
    longest_ = std::max(longest_, static_cast<double>(numbers[2 * i + 1]) * 1e-9);
  }
  return {};
}

Result<KernelCandidate> Tuner::choose(const Candidates& candidates) {
  if (candidates[0].launches.empty()) return candidates[0];
  std::string key = programs_.checks_bounds() ? "checked winner of " : "winner of ";
  for (const KernelCandidate& candidate : candidates) key += signature(candidate);
  const std::optional<Shape> cached = find_numbers(cache_, key);
  std::optional<KernelCandidate> candidate = cached ? candidate_of(candidates, *cached) : std::nullopt;
  if (!candidate && tunes_) {
    const Shape winner = EW_TRY(find_winner(candidates));
    cache_.put(key, std::as_bytes(std::span(winner)));
    candidate = candidate_of(candidates, winner);
  }
  is_tuned_ = is_tuned_ && candidate;
  if (!candidate) candidate = EW_TRY(untuned(candidates));
  if (limit_ > 0) EW_TRY(split(*candidate));
  return *candidate;
}

}  // namespace edgewise::opencl
