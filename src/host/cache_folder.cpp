#include "host/cache_folder.h"

#include <sys/stat.h>

#include <algorithm>
#include <ctime>

#include "base/environment.h"
#include "base/private_files.h"
#include "base/text.h"

namespace edgewise {
namespace {

struct CacheKind {
  std::string_view folder, holds;
  bool is_limited;  // by trim_cache(); the other kinds have limits of their own
};

constexpr CacheKind kCacheKinds[] = {
    {"steps", "the results of sweeps' jobs", true},          {"downloads", "models from addresses", true},
    {"converted", "TensorFlow models, and shards", true},    {"packed", "packed weights and tuning", false},
    {"unfinished", "the scores of interrupted runs", false}, {"costs", "the layer times of auto", false},
};

struct CachedFile {
  Path path;
  int64_t bytes;
  double used;  // seconds since 1970
};

// A download or a conversion keeps its own name, in a folder that is named by a hash.
void find_cached_files(const Path& folder, bool is_ours, std::vector<CachedFile>& files) {
  for (const std::string& name : names_in_folder(folder)) {
    const Path path = folder / name;
    struct stat status {};
    if (!(is_ours || is_named_by_hash(path) || is_partial_file(path)) || lstat(path.c_str(), &status) != 0)
      continue;
    const auto seconds = [](const timespec& time) { return time.tv_sec + time.tv_nsec / 1e9; };
    if (S_ISREG(status.st_mode))
      files.push_back({path, status.st_size, std::max(seconds(status.st_mtim), seconds(status.st_atim))});
    if (S_ISDIR(status.st_mode) && !is_ours) find_cached_files(path, true, files);
  }
}

bool remove_cached_file(const Path& path) {
  std::error_code error, ignored;
  std::filesystem::remove(path, error);
  if (is_named_by_hash(path.parent_path()))
    std::filesystem::remove(path.parent_path(), ignored);  // if it is empty
  return !error;
}

Result<CacheContents> visit_cache(bool removes) {
  CacheContents contents{.was_removed = removes};
  contents.limit = EW_TRY(cache_limit());
  for (const CacheKind& kind : kCacheKinds) {
    const Path folder = EW_TRY(cache_folder(kind.folder));
    contents.folder = folder.parent_path();
    std::vector<CachedFile> files;
    find_cached_files(folder, false, files);
    contents.kinds.push_back({kind.folder, kind.holds, std::ssize(files)});
    for (const CachedFile& file : files) {
      contents.kinds.back().bytes += file.bytes;
      if (removes && !remove_cached_file(file.path))
        return invalid("{}: cannot remove it", file.path.string()).hint("check the folder's permissions");
    }
  }
  return contents;
}

}  // namespace

Result<int64_t> cache_limit() {
  const char* text = environment_value("EDGEWISE_CACHE_LIMIT");
  return parse_size(text ? text : "10GB").within("EDGEWISE_CACHE_LIMIT");
}

Result<CacheContents> survey_cache() { return visit_cache(false); }
Result<CacheContents> clear_cache() { return visit_cache(true); }

void trim_cache(int64_t limit) {
  constexpr double kAbandonedAfter = 3600;
  std::vector<CachedFile> files;
  for (const CacheKind& kind : kCacheKinds) {
    if (const Result<Path> folder = cache_folder(kind.folder); kind.is_limited && folder.ok())
      find_cached_files(*folder, false, files);
  }
  std::ranges::sort(files, std::greater(), &CachedFile::used);
  for (const CachedFile& file : files) {
    // Another process may still be writing a partial file.
    const bool is_partial = file.path.filename().string().starts_with('.');
    if (is_partial ? file.used < static_cast<double>(std::time(nullptr)) - kAbandonedAfter
                   : (limit -= file.bytes) < 0)
      remove_cached_file(file.path);
  }
}

}  // namespace edgewise
