// Gets from what the user typed for MODEL to a file that we read.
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

// A frozen TensorFlow graph does not say where it begins and ends.
struct GraphEnds {
  std::vector<std::string> inputs, outputs;
};

// Downloads an https address, and converts a model of TensorFlow's, unless the cache holds the result. Any
// other path is passed on as it is, even one that names nothing.
Result<LocatedModel> locate_model(const std::string& given, const Progress& progress = ignore_progress,
                                  const GraphEnds& ends = {});

// Whether locate_model() has nothing slow to do.
bool is_at_hand(const std::string& given, const GraphEnds& ends = {});

}  // namespace edgewise
