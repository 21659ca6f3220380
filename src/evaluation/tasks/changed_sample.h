#pragma once

#include "host/fields.h"

namespace edgewise {

// A sample on which a variant's prediction differs from the float model's, as reports show it. A task gives
// the two predictions as text, or regions to draw on the image.
struct ChangedSample {
  struct Region {
    std::string status;  // "kept", "lost" or "gained"
    std::string name;
    double score = 0;
    std::vector<double> box;  // x, y, width and height, in the image's pixels

    void fields(RecordVisitor& visit) {
      visit("fate", status);
      visit("name", name);
      visit("score", score);
      visit("box", box);
      if (box.size() != 4) visit.reject("has no box of four numbers");
    }
  };

  int64_t index = 0;
  std::string name;
  std::string effect;                // "lost", "gained" or "changed"
  std::string label, before, after;  // the label may be unknown
  std::vector<Region> regions;

  void fields(RecordVisitor& visit) {
    visit("index", index);
    visit("name", name);
    visit("effect", effect);
    visit("boxes", regions, kOmitIfEmpty);
    if (!regions.empty()) return;
    visit("label", label, kNullIfEmpty);
    visit("before", before);
    visit("after", after);
  }
};

}  // namespace edgewise
