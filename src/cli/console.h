#pragma once

#include "cli/command.h"
#include "report/json.h"
#include "report/progress_bar.h"
#include "report/text.h"

namespace edgewise::cli {

// Results go to stdout, and progress to stderr.
class Console {
 public:
  explicit Console(bool json) : json_(json) {}

  bool is_json() const { return json_; }
  Progress progress() { return bar_.callback(); }

  template <class Results>
  Result<Outcome> print(const Results& results) {
    return write(json_ ? as_json(results) : as_text(results));
  }
  Result<Outcome> write(std::string_view text);

 private:
  bool json_;
  ProgressBar bar_;
};

}  // namespace edgewise::cli
