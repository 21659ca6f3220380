// The field lists of the engine's types that travel in messages.
#pragma once

#include "base/serializer.h"
#include "engine/pipeline/input_writer.h"
#include "engine/pipeline/pre_nms_top_k.h"
#include "engine/runtime/loader.h"

namespace edgewise {

inline void serialize(Serializer& visit, StepInfo& s) { visit(s.name, s.op, s.kernel, s.macs, s.is_chained); }
inline void serialize(Serializer& visit, LoadOptions& o) { visit(o.use_cache, o.tune, o.reports_tuning); }
inline void serialize(Serializer& visit, LoadReport& r) {
  visit(r.cache, r.cache_problem, r.is_tuned, r.tuning);
}
inline void serialize(Serializer& visit, Normalization& n) { visit(n.divisor, n.mean, n.deviation, n.bgr); }
inline void serialize(Serializer& visit, Columns& c) {
  visit(c.output, c.count, c.first, c.row_step, c.step);
}
inline void serialize(Serializer& visit, Candidate& c) {
  visit(c.row, c.class_index, c.class_score, c.objectness, c.box);
}
inline void serialize(Serializer& visit, PreNmsTopK& k) {
  visit(k.classes, k.box, k.objectness, k.level_ends, k.max_per_level, k.threshold, k.best_class_only);
}

}  // namespace edgewise
