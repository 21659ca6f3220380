#include "cli/progress_bar.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/text.h"
#include "report/layout.h"

namespace edgewise {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

int64_t stderr_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar()
    : on_terminal_(isatty(STDERR_FILENO) && environment("TERM") != "dumb"),
      in_color_(environment("NO_COLOR").empty()) {}

Progress ProgressBar::callback() {
  return [this](std::string_view activity, int64_t done, int64_t total) { update(activity, done, total); };
}

void ProgressBar::tell(std::string_view text) {
  const std::lock_guard lock(mutex_);
  erase();
  std::fputs((printable(text) + "\n").c_str(), stderr);
}

void ProgressBar::erase() {
  const std::lock_guard lock(mutex_);
  if (drawn_columns_ > 0) std::fputs(fmt::format("\r{:{}}\r", "", drawn_columns_).c_str(), stderr);
  drawn_columns_ = 0;
}

void ProgressBar::update(std::string_view activity, int64_t done, int64_t total) {
  using std::chrono::milliseconds;
  const std::lock_guard lock(mutex_);
  if (done >= total) return erase();
  const bool is_new_bar = on_terminal_ && drawn_columns_ == 0;
  if (!is_new_bar && Clock::now() - last_shown_ < milliseconds(on_terminal_ ? 100 : 5000)) return;
  last_shown_ = Clock::now();
  if (on_terminal_) return draw(activity, done, total);
  std::fputs(fmt::format("{} {}/{}\n", printable(activity), done, total).c_str(), stderr);
}

void ProgressBar::draw(std::string_view activity, int64_t done, int64_t total) {
  // A line that wrapped could not be drawn over, so the bar gives way first, and then the words.
  drawn_columns_ = std::clamp<int64_t>(stderr_columns() - 1, 2, 79);
  const std::string words = shortened(fmt::format("{} {}/{}", activity, done, total), drawn_columns_);
  const int64_t length = std::min<int64_t>(30, drawn_columns_ - std::ssize(words) - 3);
  std::string line = "\r";
  if (length > 0) {
    line += fmt::format("[{}{:{}}{}] ", in_color_ ? "\x1b[36m" : "", std::string(length * done / total, '#'),
                        length, in_color_ ? "\x1b[0m" : "");
  }
  line += fmt::format("{:{}}", words, drawn_columns_ - (length > 0 ? length + 3 : 0));
  std::fputs(line.c_str(), stderr);
}

}  // namespace edgewise
