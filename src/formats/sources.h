// Gets from what the user typed for MODEL to a file that we read.
#pragma once

#include <string>
#include <vector>

#include "base/file.h"
#include "base/progress.h"

namespace edgewise {

struct LocatedModel {
  std::string name;             // see public_name()
  Path file;                    // in the cache, if it was downloaded or converted
  std::vector<Path> originals;  // the files that it was converted from
};

// What the user typed, without the parts of an address that may be secret.
std::string public_name(const std::string& given);

// Downloads an https address, and converts a model of TensorFlow's, unless the cache holds the result. Any
// other path is passed on as it is, even one that names nothing.
Result<LocatedModel> locate_model(const std::string& given, const Progress& progress = ignore_progress);

}  // namespace edgewise
