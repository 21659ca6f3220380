#pragma once

#include <map>

#include "base/hash.h"
#include "compiler/quant/calibration/statistics.h"

namespace edgewise {

// Collects each graph's calibration statistics once for all recipes, or loads them from a file.
class Calibrator {
 public:
  // `min_detail` is the most that any recipe will ask for, so that one pass over the data serves all.
  Calibrator(CalibrationData data, CalibrationDetail min_detail, int threads, Progress progress)
      : data_(std::move(data)), min_detail_(min_detail), threads_(threads), progress_(std::move(progress)) {}

  // Calibration files, which docs/quantization.md describes. Errors name the file.
  static bool is_saved(const Path& path);
  static Result<Calibrator> load(const Path& path);
  Result<void> save(const Path& path) { return write_file(path, serialize()); }
  Bytes serialize();
  // Merges in the statistics from the bytes of a calibration file.
  Result<void> load_statistics(std::span<const std::byte> file);

  // Has no batches if the statistics were loaded from a file.
  const CalibrationData& data() const { return data_; }
  // The result lives as long as the calibrator, unless the same graph is asked for again in more detail.
  Result<const Statistics*> statistics_of(const Graph& graph, CalibrationDetail detail);

  // Whether statistics_of() can answer for this graph.
  bool can_describe(const Graph& graph) const;

  // What a recipe decided by running `graph` on the samples. A calibration file holds these in their place.
  using Decision = std::vector<int64_t>;
  std::optional<Decision> decision_on(const Graph& graph) const;
  void record_decision(const Graph& graph, Decision decision);

 private:
  CalibrationData data_;
  CalibrationDetail min_detail_;
  int threads_;
  Progress progress_;
  Path file_;
  std::map<Hash, Statistics> cached_;   // by the graph's fingerprint
  std::map<Hash, Decision> decisions_;  // likewise
};

}  // namespace edgewise
