#include "engine/runtime/arena.h"

#include <algorithm>
#include <map>
#include <set>

namespace edgewise::runtime {
namespace {

// Best fit among the gaps, or else growth at the end. Each call takes logarithmic time.
class FreeList {
 public:
  int64_t end() const { return end_; }

  int64_t take(int64_t bytes) {
    if (bytes == 0) return 0;
    if (const auto best = by_size_.lower_bound({bytes, 0}); best != by_size_.end()) {
      const auto [size, offset] = *best;
      remove(offset);
      if (size > bytes) insert(offset + bytes, size - bytes);
      return offset;
    }
    const int64_t offset = absorb_gap_before(end_);
    end_ = offset + bytes;
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    if (bytes == 0) return;
    int64_t stop = offset + bytes;
    if (by_offset_.contains(stop)) stop += remove(stop);
    offset = absorb_gap_before(offset);
    insert(offset, stop - offset);
  }

 private:
  void insert(int64_t offset, int64_t size) {
    by_offset_[offset] = size;
    by_size_.insert({size, offset});
  }
  int64_t remove(int64_t offset) {
    const int64_t size = by_offset_.extract(offset).mapped();
    by_size_.erase({size, offset});
    return size;
  }
  // Removes the gap that ends at `position`, if there is one, and returns where free space then starts.
  int64_t absorb_gap_before(int64_t position) {
    const auto after = by_offset_.lower_bound(position);
    if (after == by_offset_.begin()) return position;
    const auto [offset, size] = *std::prev(after);
    return offset + size == position ? position - remove(offset) : position;
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t end_ = 0;
};

class ArenaPlanner {
 public:
  ArenaPlanner(const Plan& plan, const Views& views)
      : plan_(plan), views_(views), uses_(plan.tensors.size()), offsets_(plan.tensors.size(), kNowhere) {
    // Each use of a tensor is a reference to its owner. A step releases its references when it has run, and
    // the plan's inputs and outputs are never released.
    for (const Plan::Step& step : plan.steps) {
      for (const TensorId id : step.inputs) ++uses_[owner(id)];
      for (const TensorId id : step.outputs) ++uses_[owner(id)];
    }
    for (const Plan::Binding& output : plan.outputs) ++uses_[owner(output.tensor)];
    for (const Plan::Binding& input : plan.inputs) {
      ++uses_[input.tensor];
      place(input.tensor);
    }
  }

  void add(const Stage& stage) {
    const std::span steps = std::span(plan_.steps).subspan(stage.first_step, stage.steps);
    for (const size_t input : stage.overwritable) reuse_input(steps[0].inputs[input], steps[0].outputs[0]);
    for (const TensorId id : steps.back().outputs) place(owner(id));
    for (const Plan::Step& step : steps) {
      for (const TensorId id : step.inputs) release(owner(id));
      for (const TensorId id : step.outputs) release(owner(id));
    }
  }

  ArenaLayout finish() && {
    std::replace(offsets_.begin(), offsets_.end(), kNowhere, int64_t{0});
    return {std::move(offsets_), space_.end()};
  }

 private:
  static constexpr int64_t kNowhere = -1;

  TensorId owner(TensorId id) const { return views_.tensors[id].owner; }
  int64_t bytes(TensorId id) const { return plan_.tensors[id].type.bytes(); }

  void place(TensorId id) {
    if (offsets_[id] == kNowhere && !plan_.tensors[id].constant)
      offsets_[id] = space_.take(round_up(bytes(id), kAlignment));
  }
  void release(TensorId id) {
    if (--uses_[id] == 0 && offsets_[id] != kNowhere)
      space_.give_back(offsets_[id], round_up(bytes(id), kAlignment));
  }
  // Runs a step in place, if the input has the output's layout and this step is its last reader.
  void reuse_input(TensorId input, TensorId output) {
    const TensorId from = owner(input);
    if (owner(output) != output || offsets_[output] != kNowhere || offsets_[from] == kNowhere ||
        uses_[from] != 1 || bytes(from) != bytes(output) || !views_.is_dense(plan_, input))
      return;
    offsets_[output] = offsets_[from];
    ++uses_[from];  // so that the memory is freed only once, by the output
  }

  const Plan& plan_;
  const Views& views_;
  std::vector<int64_t> uses_, offsets_;
  FreeList space_;
};

}  // namespace

ArenaLayout lay_out_arena(const Plan& plan, const Views& views, const std::vector<Stage>& stages) {
  ArenaPlanner planner(plan, views);
  for (const Stage& stage : stages) planner.add(stage);
  return std::move(planner).finish();
}

}  // namespace edgewise::runtime
