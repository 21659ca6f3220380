// Reads results.json, as this or any earlier release wrote it. as_json() writes it.
#pragma once

#include "workflow/results/json.h"
#include "workflow/results/results.h"

namespace edgewise {

// The text is not trusted, and an error names the place in it. The results have at least one model, and each
// model at least one variant.
Result<SweepResults> parse_results(std::string_view json);

struct ResultsFile {
  Path path;
  std::string json;  // as UTF-8
  SweepResults sweep;

  // A results.json, or its folder.
  static Result<ResultsFile> open(const Path& given);
};

// Whether the file holds a sweep's results, or the error that a sweep leaves in their place.
bool is_results_file(const Path& file);

// For --post: results or an error, without the user's images, and with each absolute path cut to its last
// name.
std::string without_private_data(std::string_view json);

}  // namespace edgewise
