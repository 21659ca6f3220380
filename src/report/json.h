// Results as one JSON document. Keys are a promise: they may be added, and never changed. Broken UTF-8
// becomes U+FFFD, and a number that is not finite becomes null.
#pragma once

#include <string>

#include "workflow/results/commands.h"

namespace edgewise {

std::string as_json(const SweepResults& results);
std::string as_json(const EvalResults& results);
std::string as_json(const DetectionResults& results);
std::string as_json(const ValidationResults& results);
std::string as_json(const BenchResults& results);
std::string as_json(const Several<EvalResults>& several);
std::string as_json(const Several<BenchResults>& several);
std::string as_json(const DeviceList& list);
std::string as_json(const Readiness& readiness);
std::string as_json(const RunResults& results);
std::string as_json(const CompileResults& results);
std::string as_json(const PackageResults& results);
std::string as_json(const QuantizeResults& results);
std::string as_json(const RecipeList& list);
std::string as_json(const DryRun& run);
std::string as_json(const CacheContents& cache);
std::string as_json(const WrittenFiles& written);
std::string as_json(const Error& error);
std::string as_json(const Version& version);

// COCO's results format, which other evaluators read.
std::string as_coco_results(const DetectorOutput& output);

}  // namespace edgewise
