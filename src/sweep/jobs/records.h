// What each kind of job leaves in the cache. A key holds the program's build, so these need no version.
#pragma once

#include "measure/speed.h"
#include "measure/validation/validate.h"
#include "quant/coverage.h"
#include "sweep/search.h"

namespace edgewise {

struct KeptFile {
  runner::Key key;
  int64_t bytes = 0;
  std::string sha256;
};

struct Quantized {
  KeptFile model;
  std::optional<KeptFile> weights;       // where they are apart
  std::optional<runner::Key> equalized;  // a float model: see Variant
  std::vector<std::string> notes;
  std::optional<Coverage> coverage;
  std::optional<Search> search;
};

struct Compiled {
  KeptFile artifact;
  ArtifactFacts facts;
  std::vector<std::pair<std::string, KeptFile>> companions;  // see Artifact
};

// The error that has built up by the end of a layer.
struct LayerError {
  std::string name, op;
  double sqnr_db = 0;
  bool is_jump = false;  // see LayerTrace
};

namespace runner {

inline void carry_fields(Wire& wire, KeptFile& f) { wire(f.key, f.bytes, f.sha256); }
inline void carry_fields(Wire& wire, Quantized& q) {
  wire(q.model, q.weights, q.equalized, q.notes, q.coverage, q.search);
}
inline void carry_fields(Wire& wire, Compiled& c) { wire(c.artifact, c.facts, c.companions); }
inline void carry_fields(Wire& wire, LayerError& l) { wire(l.name, l.op, l.sqnr_db, l.is_jump); }

// In records.cpp.
void carry_fields(Wire& wire, Coverage& coverage);
void carry_fields(Wire& wire, Search& search);
void carry_fields(Wire& wire, Truth& truth);
void carry_fields(Wire& wire, Evaluation& evaluation);
void carry_fields(Wire& wire, FedChunk& chunk);
void carry_fields(Wire& wire, Speed& speed);
void carry_fields(Wire& wire, Validation& validation);

}  // namespace runner

}  // namespace edgewise
