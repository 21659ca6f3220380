// What each kind of job leaves in the cache. A key holds the program's build, so these need no version.
#pragma once

#include "compiler/quant/coverage.h"
#include "evaluation/timing/speed.h"
#include "evaluation/validation/validate.h"
#include "workflow/search/search.h"

namespace edgewise {

struct KeptFile {
  Hash key;
  int64_t bytes = 0;
  std::string sha256;
};

struct Quantized {
  KeptFile model;
  std::optional<KeptFile> weights;  // where they are apart
  std::optional<Hash> equalized;    // a float model: see Variant
  std::vector<std::string> notes;
  std::optional<Coverage> coverage;
  std::optional<Search> search;
};

struct Compiled {
  KeptFile artifact;
  ArtifactInfo facts;
  std::vector<std::pair<std::string, KeptFile>> sidecars;  // see Artifact
};

// The error that has built up by the end of a layer.
struct LayerError {
  std::string name, op;
  double sqnr_db = 0;
  bool is_jump = false;  // see LayerTrace
};

inline void serialize(Serializer& visit, KeptFile& f) { visit(f.key, f.bytes, f.sha256); }
inline void serialize(Serializer& visit, Quantized& q) {
  visit(q.model, q.weights, q.equalized, q.notes, q.coverage, q.search);
}
inline void serialize(Serializer& visit, Compiled& c) { visit(c.artifact, c.facts, c.sidecars); }
inline void serialize(Serializer& visit, LayerError& l) { visit(l.name, l.op, l.sqnr_db, l.is_jump); }

// In records.cpp.
void serialize(Serializer& visit, Coverage& coverage);
void serialize(Serializer& visit, Search& search);
void serialize(Serializer& visit, GroundTruth& truth);
void serialize(Serializer& visit, Evaluation& evaluation);
void serialize(Serializer& visit, ChunkPredictions& chunk);
void serialize(Serializer& visit, Speed& speed);
void serialize(Serializer& visit, Validation& validation);

}  // namespace edgewise
