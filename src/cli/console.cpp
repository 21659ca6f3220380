#include "cli/console.h"

#include <cerrno>
#include <cstdio>
#include <cstring>

namespace edgewise::cli {

Result<Outcome> Console::write(std::string_view text) {
  bar_.erase();
  const bool written =
      std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  // A reader such as `head` may leave early.
  if (!written && errno != EPIPE) return invalid("cannot write the results: {}", std::strerror(errno));
  return Outcome::kDone;
}

}  // namespace edgewise::cli
