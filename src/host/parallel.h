#pragma once

#include <future>
#include <vector>

#include "base/error.h"

namespace edgewise {

// Calls work(index) for each index below `count`, all at once, as suits work that mostly waits for a device.
template <class Work>
void in_parallel(size_t count, const Work& work) {
  std::vector<std::future<void>> others;
  for (size_t index = 1; index < count; ++index)
    others.push_back(std::async(std::launch::async, [&work, index] { work(index); }));
  if (count > 0) work(0);
  for (std::future<void>& other : others) other.get();
}

// The same for work that may fail. All of it is done, and the first failure is returned.
template <class Work>
Result<void> all_in_parallel(size_t count, const Work& work) {
  std::vector<Result<void>> outcomes(count);
  in_parallel(count, [&](size_t i) { outcomes[i] = work(i); });
  for (const Result<void>& outcome : outcomes) EW_TRY(outcome);
  return {};
}

}  // namespace edgewise
