// Groups of flags that several commands take.
#pragma once

#include "backends/backend.h"
#include "cli/flags.h"
#include "data/dataset.h"
#include "data/preprocess.h"

namespace edgewise::cli {

struct TargetFlags {
  std::string device = "local", backend = "cpu", isa;
  std::optional<int64_t> threads;
  bool tune = false, no_cache = false;

  void declare(Flags& flags);
  void declare_backend(Flags& flags);
  Result<Target> open() const;
};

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
