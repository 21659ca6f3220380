// Resolves the user's MODEL argument to a local file that we can read.
#pragma once

#include <string>
#include <vector>

#include "base/file.h"
#include "base/progress.h"
#include "host/url.h"

namespace edgewise {

struct LocatedModel {
  std::string name;             // see public_name()
  Path file;                    // in the cache, if it was downloaded or converted
  std::vector<Path> originals;  // the files that it was converted from
};

// The input and output tensors of a frozen TensorFlow graph, which does not declare them.
struct GraphEndpoints {
  std::vector<std::string> inputs, outputs;
};

// Downloads an https URL and converts a TensorFlow model, unless the result is cached. Any other path is
// returned unchanged, even if it does not exist.
Result<LocatedModel> locate_model(const std::string& given, const Progress& progress = ignore_progress,
                                  const GraphEndpoints& ends = {});

// Whether locate_model() would return without downloading or converting.
bool is_cached_locally(const std::string& given, const GraphEndpoints& ends = {});

}  // namespace edgewise
