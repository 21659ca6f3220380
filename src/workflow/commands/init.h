#pragma once

#include "workflow/config/new_project.h"
#include "workflow/steps/step.h"

namespace edgewise {

struct InitCommand {
  std::string model;
  Path output{project::kDefaultName};
  NewProject project;  // what the flags say of it
};

// Writes a project file and its schema, and gives their paths.
Result<std::vector<Path>> run_init(InitCommand command, const Observer& observer);

}  // namespace edgewise
