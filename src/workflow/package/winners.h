#pragma once

#include "workflow/package/package.h"
#include "workflow/results/results_file.h"

namespace edgewise {

// Which of a sweep's winners to take.
struct WinnerChoice {
  std::string device;               // needed where devices disagree, or some were left out
  std::vector<std::string> models;  // empty for all
  // Words what is unconfirmed about a winner, as its report does.
  std::function<Strings(const DeviceResults&)> warnings_for;
};

// Each model's recommended plan, with the settings that it was measured with. The plans' files are added to
// `read`.
Result<std::vector<package::Model>> winners_of(const ResultsFile& results, const WinnerChoice& choice,
                                               std::vector<Path>& read);

}  // namespace edgewise
