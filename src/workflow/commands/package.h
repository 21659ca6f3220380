#pragma once

#include "workflow/config/config.h"
#include "workflow/package/winners.h"
#include "workflow/results/commands.h"
#include "workflow/steps/step.h"

namespace edgewise {

struct PackageCommand {
  Config config;
  std::vector<std::string> sources;  // [NAME=]MODEL, or a sweep's results
  std::string output, name, weights = "embedded";
  std::vector<std::string> architectures;
  WinnerChoice winners;
  bool obfuscates = false;
};

Result<PackageResults> run_package(const PackageCommand& command, const Observer& observer);

}  // namespace edgewise
