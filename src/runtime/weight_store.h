#pragma once

#include <functional>
#include <vector>

#include "base/tensor.h"

namespace edgewise::runtime {

// Holds all that steps work out from their weights. The same plan, build and CPU ask for the same things in
// the same order, so a later load can be handed an earlier one's answers and never read the weights.
class WeightStore {
 public:
  WeightStore() = default;
  explicit WeightStore(std::vector<Tensor> earlier) : entries_(std::move(earlier)) {}

  // `bytes` of zeros after fill() has written to them, or what it wrote last time.
  Tensor packed(int64_t bytes, const std::function<void(std::byte*)>& fill) {
    if (next_ == entries_.size() || entries_[next_].elements() != bytes) {
      entries_.resize(next_);  // whatever follows answers other questions
      // Not through check(): packed weights may pass its limit on elements.
      fill(entries_.emplace_back(TensorType{DType::kUint8, {bytes}}).bytes().data());
      has_news_ = true;
    }
    return entries_[next_++];
  }

  template <class Find>
  int64_t fact(const Find& find) {
    const auto fill = [&](std::byte* entry) { *reinterpret_cast<int64_t*>(entry) = find(); };
    return *reinterpret_cast<const int64_t*>(packed(sizeof(int64_t), fill).bytes().data());
  }

  bool has_news() const { return has_news_; }
  const std::vector<Tensor>& entries() const { return entries_; }

 private:
  std::vector<Tensor> entries_;
  size_t next_ = 0;
  bool has_news_ = false;
};

}  // namespace edgewise::runtime
