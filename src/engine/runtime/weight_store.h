#pragma once

#include <functional>
#include <map>
#include <vector>

#include "base/tensor.h"

namespace edgewise::runtime {

// Caches packed weights and whatever else steps derive from their weights. The same plan, build and CPU
// request the same entries in the same order, so a later load reuses them and never reads the weights.
class WeightStore {
 public:
  WeightStore() = default;
  // `before_reading` is called before a step reads the plan's weights: with one constant, or null for any.
  explicit WeightStore(std::vector<Tensor> cached,
                       std::function<void(const Tensor*)> before_reading = nullptr)
      : entries_(std::move(cached)), before_reading_(std::move(before_reading)) {}

  // The cached entry, or else `bytes` of zeros after fill() has written to them.
  Tensor packed(int64_t bytes, const std::function<void(std::byte*)>& fill) {
    if (next_ == entries_.size() || entries_[next_].elements() != bytes) {
      if (before_reading_ && !has_new_entries_) before_reading_(nullptr);
      entries_.resize(next_);  // the later entries are stale too
      // Not through check(): packed weights may pass its limit on elements.
      fill(entries_.emplace_back(TensorType{DType::kUint8, {bytes}}).bytes().data());
      has_new_entries_ = true;
    }
    return entries_[next_++];
  }

  // As packed(), but once for all steps that pack these weights in this layout, as a detector's heads do at
  // each pyramid level. The result must depend on nothing else.
  Tensor shared(const Tensor& weights, const std::string& layout, int64_t bytes,
                const std::function<void(std::byte*)>& fill) {
    const auto [entry, is_new] =
        shared_.try_emplace({weights.bytes().data(), fmt::format("{} {}", weights.type(), layout)});
    if (is_new) entry->second = packed(bytes, fill);
    return entry->second;
  }

  // As packed(), for floats.
  template <class Fill>
  Tensor packed_floats(int64_t count, const Fill& fill) {
    const auto bytes = std::make_shared<Tensor>(
        packed(count * 4, [&](std::byte* to) { fill(reinterpret_cast<float*>(to)); }));
    return {{DType::kFloat32, {count}}, {bytes, bytes->bytes().data()}};
  }

  template <class Find>
  int64_t cached_value(const Find& find) {
    const auto fill = [&](std::byte* entry) { *reinterpret_cast<int64_t*>(entry) = find(); };
    return *reinterpret_cast<const int64_t*>(packed(sizeof(int64_t), fill).bytes().data());
  }

  // Records that runs will read a constant straight from the plan.
  Tensor borrowed(const Tensor& constant) {
    if (before_reading_) before_reading_(&constant);
    has_borrowed_ = true;
    return constant;
  }

  bool has_new_entries() const { return has_new_entries_; }
  // If false, the session depends only on cached entries, and not on the plan's weights.
  bool needed_the_weights() const { return has_new_entries_ || has_borrowed_; }
  const std::vector<Tensor>& entries() const { return entries_; }

 private:
  std::vector<Tensor> entries_;
  std::function<void(const Tensor*)> before_reading_;
  std::map<std::pair<const void*, std::string>, Tensor> shared_;
  size_t next_ = 0;
  bool has_new_entries_ = false, has_borrowed_ = false;
};

}  // namespace edgewise::runtime
