#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <memory>
#include <random>
#include <span>
#include <stdexcept>
#include <vector>

#include "base/shape.h"

namespace edgewise::testing {

// An array with an unreadable page against its end or its start, so that a stray access crashes the test.
template <class T>
class Guarded {
 public:
  Guarded(const std::vector<T>& values, bool flush_with_end) {
    const int64_t page = sysconf(_SC_PAGESIZE), bytes = std::ssize(values) * sizeof(T);
    const int64_t inner = round_up(bytes, page), total = inner + 2 * page;
    void* pages = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::runtime_error("mmap failed");
    pages_ = {static_cast<char*>(pages), [total](char* start) { munmap(start, total); }};
    mprotect(pages_.get() + page, inner, PROT_READ | PROT_WRITE);
    values_ = {reinterpret_cast<T*>(pages_.get() + page + (flush_with_end ? inner - bytes : 0)),
               values.size()};
    std::copy(values.begin(), values.end(), values_.begin());
  }

  T* data() const { return values_.data(); }
  std::vector<T> copy() const { return {values_.begin(), values_.end()}; }

 private:
  std::shared_ptr<char> pages_;
  std::span<T> values_;
};

// Seeded numbers, and guarded arrays of them.
class Dice {
 public:
  explicit Dice(uint32_t seed) : engine_(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return std::uniform_int_distribution<int64_t>(low, high)(engine_);
  }
  bool coin() { return between(0, 1) == 1; }
  float real(float low, float high) { return std::uniform_real_distribution<float>(low, high)(engine_); }

  // Integers, a quarter of them at the extremes. As floats, their sums are exact in any order.
  template <class T>
  Guarded<T> integers(int64_t count, int64_t low, int64_t high) {
    std::vector<T> values(count);
    for (T& value : values)
      value = static_cast<T>(between(0, 3) > 0 ? between(low, high) : coin() ? low : high);
    return {values, coin()};
  }
  Guarded<float> reals(int64_t count, float low, float high) {
    std::vector<float> values(count);
    for (float& value : values) value = real(low, high);
    return {values, coin()};
  }

 private:
  std::mt19937 engine_;
};

}  // namespace edgewise::testing
