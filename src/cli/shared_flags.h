// Groups of flags that several commands take.
#pragma once

#include "cli/flags.h"
#include "data/dataset.h"
#include "data/preprocess.h"

namespace edgewise::cli {

struct DataFlags {
  std::string path, labels;
  std::optional<int64_t> limit;

  void declare(Flags& flags);
  DataSource source() const { return {path, labels}; }
};

struct CalibrationFlags {
  std::string path;
  std::optional<int64_t> samples;

  void declare(Flags& flags, const std::string& help);
  int64_t most_samples() const;
};

struct PreprocessFlags {
  PreprocessOptions options;

  void declare(Flags& flags);
  // The wrong preprocessing gives a plausible, wrong figure, so there is no default.
  Result<void> require() const;
};

}  // namespace edgewise::cli
