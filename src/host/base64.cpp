#include "host/base64.h"

#include <openssl/evp.h>

#include "base/shared_library.h"

namespace edgewise {

Result<std::string> base64_of(std::span<const std::byte> bytes) {
  const SharedLibrary crypto =
      EW_TRY(SharedLibrary::open(fmt::format("libcrypto.so.{}", OPENSSL_SHLIB_VERSION).c_str()));
  EW_IMPORT(crypto, EVP_EncodeBlock);
  std::string text(4 * ((bytes.size() + 2) / 3) + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()),
                              static_cast<int>(bytes.size())));
  return text;
}

}  // namespace edgewise
