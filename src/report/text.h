// Results for people, within 100 columns. Scripts should read the JSON instead.
#pragma once

#include <string>

#include "workflow/results/commands.h"
#include "workflow/results/comparison.h"

namespace edgewise {

std::string as_text(const EvalResults& results);
std::string as_text(const PredictionsFileResults& results);
std::string as_text(const ValidationResults& results);
std::string as_text(const BenchResults& results);
std::string as_text(const ResultList<EvalResults>& list);
std::string as_text(const ResultList<BenchResults>& list);
std::string as_text(const DeviceList& list);
std::string as_text(const Readiness& readiness);
std::string as_text(const RunResults& results);
std::string as_text(const CompileResults& results);
std::string as_text(const PackageResults& results);
std::string as_text(const QuantizeResults& results);
std::string as_text(const RecipeList& list);
std::string as_text(const DryRun& run);
std::string as_text(const CacheContents& cache);
std::string as_text(const WrittenFiles& written);
std::string as_text(const Version& version);
std::string as_text(const Comparison& comparison);

// The first lines of the text of a command that runs a model.
std::string run_text(const RunInfo& run);

}  // namespace edgewise
