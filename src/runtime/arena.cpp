#include "runtime/arena.h"

#include <map>
#include <numeric>
#include <set>

#include "ops/movement.h"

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

}  // namespace

ArenaLayout lay_out_arena(const Plan& plan) {
  ArenaLayout layout{std::vector<TensorId>(plan.tensors.size()), std::vector<int64_t>(plan.tensors.size())};
  std::iota(layout.owners.begin(), layout.owners.end(), 0);
  // Each mention of a tensor holds its owner. A step lets go of its own, and the plan's ports never do.
  std::vector<int64_t> holds(plan.tensors.size());
  for (const Plan::Step& step : plan.steps) {
    if (step.op.is<ops::Reshape>()) layout.owners[step.outputs[0]] = layout.owners[step.inputs[0]];
    for (const TensorId id : step.inputs) ++holds[layout.owners[id]];
    for (const TensorId id : step.outputs) ++holds[layout.owners[id]];
  }
  for (const Plan::Binding& output : plan.outputs) ++holds[layout.owners[output.tensor]];

  FreeList space;
  const auto size = [&](TensorId id) { return round_up(plan.tensors[id].type.bytes(), kAlignment); };
  const auto let_go = [&](TensorId id) {
    const TensorId owner = layout.owners[id];
    if (--holds[owner] == 0 && !plan.tensors[owner].constant)
      space.give_back(layout.offsets[owner], size(owner));
  };
  for (const Plan::Binding& input : plan.inputs) {
    ++holds[input.tensor];
    layout.offsets[input.tensor] = space.take(size(input.tensor));
  }
  for (const Plan::Step& step : plan.steps) {
    for (const TensorId id : step.outputs) {
      if (layout.owners[id] == id) layout.offsets[id] = space.take(size(id));
    }
    for (const TensorId id : step.inputs) let_go(id);
    for (const TensorId id : step.outputs) let_go(id);
  }
  layout.bytes = space.end();
  return layout;
}

}  // namespace edgewise::runtime
