#include "formats/sources/cache.h"

#include <fmt/format.h>
#include <openssl/opensslv.h>
#include <openssl/sha.h>

#include <cstdlib>

#include "base/shared_library.h"

namespace edgewise::formats {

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

Result<std::string> sha256_of(std::string_view contents) {
  const std::string file = fmt::format("libcrypto.so.{}", OPENSSL_SHLIB_VERSION);
  const SharedLibrary crypto = EW_TRY(SharedLibrary::open(file.c_str()));
  EW_IMPORT(crypto, SHA256);
  unsigned char digest[SHA256_DIGEST_LENGTH];
  if (!SHA256(reinterpret_cast<const unsigned char*>(contents.data()), contents.size(), digest))
    return device_failure("{} cannot compute a SHA-256", file);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace edgewise::formats
