#pragma once

#include <map>

#include "base/hash.h"
#include "compiler/quant/calibration/statistics.h"

namespace edgewise {

// Gathers a graph's statistics once, for all the recipes that ask, or has them from a file.
class Calibrator {
 public:
  // `least` is the depth that some recipe will ask for.
  Calibrator(CalibrationData data, Depth least, int threads, Progress progress)
      : data_(std::move(data)), least_(least), threads_(threads), progress_(std::move(progress)) {}

  // docs/quantization.md describes the file. Errors name it.
  static bool is_saved(const Path& path);
  static Result<Calibrator> load(const Path& path);
  Result<void> save(const Path& path) const { return write_file(path, serialize()); }
  Bytes serialize() const;
  // Adds the statistics of such a file to what it knows.
  Result<void> learn(std::span<const std::byte> file);

  // It has no batches where the statistics were loaded.
  const CalibrationData& data() const { return data_; }
  // They last as long as this does, unless they are asked for again at a greater depth.
  Result<const Statistics*> statistics_of(const Graph& graph, Depth depth);

 private:
  CalibrationData data_;
  Depth least_;
  int threads_;
  Progress progress_;
  Path file_;
  std::map<Hash, Statistics> known_;  // by the graph's fingerprint
};

}  // namespace edgewise
