#pragma once

#include <functional>
#include <map>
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

  // The same, but once for all steps that pack these weights in this layout, as a detector's heads do at each
  // level. The result must depend on nothing else.
  Tensor shared(const Tensor& weights, const std::string& layout, int64_t bytes,
                const std::function<void(std::byte*)>& fill) {
    const auto [entry, is_new] =
        shared_.try_emplace({weights.bytes().data(), fmt::format("{} {}", weights.type(), layout)});
    if (is_new) entry->second = packed(bytes, fill);
    return entry->second;
  }

  // The same for floats.
  template <class Fill>
  Tensor packed_floats(int64_t count, const Fill& fill) {
    const auto bytes = std::make_shared<Tensor>(
        packed(count * 4, [&](std::byte* to) { fill(reinterpret_cast<float*>(to)); }));
    return {{DType::kFloat32, {count}}, {bytes, bytes->bytes().data()}};
  }

  template <class Find>
  int64_t fact(const Find& find) {
    const auto fill = [&](std::byte* entry) { *reinterpret_cast<int64_t*>(entry) = find(); };
    return *reinterpret_cast<const int64_t*>(packed(sizeof(int64_t), fill).bytes().data());
  }

  // A constant that runs will read where it lies.
  Tensor borrowed(const Tensor& constant) {
    has_loans_ = true;
    return constant;
  }

  bool has_news() const { return has_news_; }
  // If not, the session depends on nothing but the earlier answers.
  bool needed_the_weights() const { return has_news_ || has_loans_; }
  const std::vector<Tensor>& entries() const { return entries_; }

 private:
  std::vector<Tensor> entries_;
  std::map<std::pair<const void*, std::string>, Tensor> shared_;
  size_t next_ = 0;
  bool has_news_ = false, has_loans_ = false;
};

}  // namespace edgewise::runtime
