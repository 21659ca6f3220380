#include "host/sha256.h"

#include <fmt/format.h>
#include <openssl/opensslv.h>
#include <openssl/sha.h>

#include "base/shared_library.h"

namespace edgewise {

Result<std::string> sha256_of(std::string_view contents) {
  const std::string file = fmt::format("libcrypto.so.{}", OPENSSL_SHLIB_VERSION);
  const SharedLibrary crypto = EW_TRY(SharedLibrary::open(file.c_str()));
  EW_IMPORT(crypto, SHA256);
  unsigned char digest[SHA256_DIGEST_LENGTH];
  if (!SHA256(reinterpret_cast<const unsigned char*>(contents.data()), contents.size(), digest))
    return device_failure("{} cannot compute a SHA-256", file);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace edgewise
