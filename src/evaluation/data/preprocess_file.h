#pragma once

#include "base/file.h"
#include "evaluation/data/preprocess.h"

namespace edgewise {

// Reads our own YAML, a result that records its preprocessing, timm's config.json, or Hugging Face's
// preprocessor_config.json. Errors name the file.
Result<PreprocessOptions> read_preprocess_file(const Path& path, const ImageInput& input);

}  // namespace edgewise
