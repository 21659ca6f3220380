#pragma once

#include <chrono>
#include <mutex>
#include <string>

#include "base/progress.h"

namespace edgewise {

// Shows progress on stderr: a bar that erases itself on a terminal, and a plain line every few seconds
// elsewhere, so that quick work leaves nothing in a log. Any thread may use it.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  // Valid while this object is.
  Progress callback();
  // Prints a line.
  void tell(std::string_view text);
  // Call before anything else is written to the terminal.
  void erase();

 private:
  using Clock = std::chrono::steady_clock;

  void update(std::string_view activity, int64_t done, int64_t total);
  void draw(std::string_view activity, int64_t done, int64_t total);

  std::recursive_mutex mutex_;
  bool on_terminal_, in_color_;
  int64_t drawn_columns_ = 0;
  Clock::time_point last_shown_ = Clock::now();
};

}  // namespace edgewise
