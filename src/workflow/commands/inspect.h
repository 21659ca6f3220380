#pragma once

#include "compiler/analysis/inspection.h"
#include "workflow/config/config.h"

namespace edgewise {

// The built-in target profiles, separated by commas.
std::string profile_names();
Result<analysis::BuiltInProfile> find_profile(const std::string& name);
// By its name, or from a file.
Result<analysis::TargetProfile> load_profile(const std::string& name_or_file);

// `profile` may be null. It adds the model's files to `files`.
Result<Inspection> run_inspect(const std::string& model, const ModelConfig& config,
                               const analysis::TargetProfile* profile, std::vector<Path>& files,
                               const Progress& progress);

}  // namespace edgewise
