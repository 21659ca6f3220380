#include "base/environment.h"

#include <cstdlib>

namespace edgewise {

const char* environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value && *value ? value : nullptr;
}

Result<Path> cache_folder(std::string_view kind) {
  if (const char* own = environment_value("EDGEWISE_CACHE")) return Path(own) / kind;
  if (const char* shared = environment_value("XDG_CACHE_HOME"); shared && Path(shared).is_absolute())
    return Path(shared) / "edgewise" / kind;
  if (const char* home = environment_value("HOME")) return Path(home) / ".cache/edgewise" / kind;
  return invalid("there is no folder for the cache").hint("set EDGEWISE_CACHE to one");
}

}  // namespace edgewise
