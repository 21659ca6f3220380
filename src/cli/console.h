#pragma once

#include "cli/command.h"
#include "cli/progress_bar.h"

#include "report/text.h"
#include "workflow/steps/step.h"

namespace edgewise::cli {

// Results go to stdout, and progress to stderr.
class Console {
 public:
  explicit Console(bool json) : json_(json) {}

  bool is_json() const { return json_; }
  Progress progress() { return bar_.callback(); }
  Notice notice() {
    return [this](const std::string& text) { bar_.tell(text); };
  }

  Observer observer() { return {progress(), notice()}; }

  template <class Results>
  Result<Outcome> print(const Results& results) {
    return write(json_ ? as_json(results) : as_text(results));
  }
  // A lone result is printed as itself, unless `is_list`. The first failure is then the command's.
  template <class Results>
  Result<Outcome> print(const ResultList<Results>& list, bool is_list) {
    const auto failed = std::ranges::find_if(
        list.results, [](const auto& row) { return std::holds_alternative<FailedRun>(row); });
    if (is_list) {
      EW_TRY(print(list));
    } else if (failed == list.results.end()) {
      EW_TRY(print(std::get<Results>(list.results[0])));
    }
    if (failed == list.results.end()) return Outcome::kDone;
    bar_.erase();
    return std::get<FailedRun>(*failed).error;
  }
  Result<Outcome> write(std::string_view text);

 private:
  bool json_;
  ProgressBar bar_;
};

}  // namespace edgewise::cli
