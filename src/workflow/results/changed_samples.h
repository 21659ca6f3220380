// The samples on which a variant's answer is not the float model's.
#pragma once

#include "evaluation/inference/data_loader.h"
#include "evaluation/tasks/evaluation.h"

namespace edgewise {

struct ChangedSample {
  struct SeenBox {
    std::string_view fate;  // "kept", "lost" or "gained"
    std::string name;
    double score;
    Box box;
  };

  int64_t index = 0;
  std::string name;
  std::string label, before, after;  // a classifier's. The first may be unknown
  std::string_view effect;           // "lost", "gained" or "changed"
  std::vector<SeenBox> boxes;        // a detector's
};

struct ChangedSamples {
  int64_t count = 0;
  std::vector<ChangedSample> shown;  // the worst first

  static ChangedSamples between(const Evaluation& before, const Evaluation& after, const Dataset& dataset,
                                int64_t most);
};

struct Thumbnail {
  int64_t width = 0, height = 0;  // of the image, which boxes are measured on
  Bytes jpeg;

  // Fails on a sample that is no picture.
  static Result<Thumbnail> of(const DataLoader& loader, int64_t index, bool has_boxes);
};

}  // namespace edgewise
