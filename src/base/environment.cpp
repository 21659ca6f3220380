#include "base/environment.h"

#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "base/private_files.h"

namespace edgewise {
namespace {

Result<Path> cache_root() {
  if (const char* own = environment_value("EDGEWISE_CACHE")) return Path(own);
  if (const char* shared = environment_value("XDG_CACHE_HOME"); shared && Path(shared).is_absolute())
    return Path(shared) / "edgewise";
  if (const char* home = environment_value("HOME")) return Path(home) / ".cache/edgewise";
  return invalid("there is no folder for the cache").hint("set EDGEWISE_CACHE to a folder");
}

bool is_cache_entry(const Path& path) {
  return is_named_by_hash(path) || is_partial_file(path) || path.filename().string().starts_with("call-");
}

// Version 0.1.0 left the cache's permissions to the umask. Folders that may be the user's own are not
// changed: $EDGEWISE_CACHE itself, and a subfolder that holds anything but cache entries.
void make_cache_private(const Path& root) {
  if (!environment_value("EDGEWISE_CACHE")) make_private(root);
  for (const char* kind :
       {"steps", "downloads", "converted", "packed", "unfinished", "costs", "unpacked", "python"}) {
    const Path folder = root / kind;
    if (!is_open_to_others(folder / ".")) continue;  // "." follows a link to another disk
    bool is_ours = true;
    for (const std::string& name : names_in_folder(folder)) {
      if (is_cache_entry(name)) make_tree_private(folder / name);
      is_ours &= is_cache_entry(name);
    }
    if (is_ours) make_private(folder);
  }
}

}  // namespace

const char* environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value && *value ? value : nullptr;
}

std::string build_notes() {
  std::string notes;
  const auto visit = [](dl_phdr_info* object, size_t /*size*/, void* result) -> int {
    const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
    const uintptr_t here = reinterpret_cast<uintptr_t>(&build_notes) - object->dlpi_addr;
    if (std::none_of(segments.begin(), segments.end(),
                     [&](const auto& s) { return here - s.p_vaddr < s.p_memsz; }))
      return 0;
    for (const auto& segment : segments) {
      if (segment.p_type != PT_NOTE) continue;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
      const auto* start = reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
      static_cast<std::string*>(result)->append(start, segment.p_memsz);
    }
    return 1;
  };
  dl_iterate_phdr(visit, &notes);
  return notes;
}

Result<Path> cache_folder(std::string_view kind) {
  const Path root = EW_TRY(cache_root()), folder = root / kind;
  if (static std::atomic<bool> is_checked; !is_checked.exchange(true)) make_cache_private(root);
  // When users share a cache, the first user gets the plain folder name and the others get a suffix.
  struct stat status {};
  const bool is_taken = !kind.empty() && stat(folder.c_str(), &status) == 0 && status.st_uid != geteuid() &&
                        access(folder.c_str(), R_OK) != 0;
  return is_taken ? root / fmt::format("{}-{}", kind, geteuid()) : folder;
}

}  // namespace edgewise
