#pragma once

#include "workflow/results/records.h"
#include "workflow/steps/import.h"

namespace edgewise {

inline CachedFile cache_file(const FileBytes& file, StepCache& cache) {
  return {cache.write_file(file.bytes()), std::ssize(file.bytes()), sha256_of_file(file)};
}

// The file at `path`, if it has those contents.
inline std::optional<FileBytes> file_with_contents(const CachedFile& cached, const Path& path) {
  const Result<FileBytes> file = FileBytes::open(path);
  return file.ok() && Hash::of(file->bytes()) == cached.key ? std::optional(*file) : std::nullopt;
}

}  // namespace edgewise
