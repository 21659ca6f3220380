// What users write about a model's inputs: --shape, --const and --input.
#pragma once

#include <map>

#include "compiler/formats/model.h"
#include "workflow/config/config.h"

namespace edgewise {

// Adds any file that it reads to `files`.
Result<ImportOptions> import_options(const ModelConfig& config, const Model& model, std::vector<Path>& files);

// The .npy file of each input, by name. Files without a name go, in the model's order, to the inputs that are
// neither named nor constant.
Result<std::map<std::string, Path>> match_input_files(const std::vector<std::string>& arguments,
                                                      const std::vector<std::string>& names,
                                                      const ImportOptions& options);

}  // namespace edgewise
