#include "base/hash.h"

#define XXH_STATIC_LINKING_ONLY  // for a state on the stack
#include <unistd.h>
#include <xxhash.h>

#include <array>
#include <charconv>

namespace edgewise {

Hash Hash::of(std::span<const std::byte> contents) {
  const XXH128_hash_t hash = XXH3_128bits(contents.data(), contents.size());
  return {hash.high64, hash.low64};
}

std::optional<Hash> Hash::of_file(const Descriptor& file) {
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  std::array<std::byte, 32 << 10> piece;
  for (off_t offset = 0;;) {
    const ssize_t count = pread(file.get(), piece.data(), piece.size(), offset);
    if (count < 0) return std::nullopt;
    if (count == 0) break;
    XXH3_128bits_update(&state, piece.data(), count);
    offset += count;
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return Hash{hash.high64, hash.low64};
}

std::optional<Hash> Hash::parse(std::string_view name) {
  if (name.size() != 32) return std::nullopt;
  Hash key;
  std::from_chars(name.data(), name.data() + 16, key.high, 16);
  std::from_chars(name.data() + 16, name.data() + 32, key.low, 16);
  return key.name() == name ? std::optional(key) : std::nullopt;
}

}  // namespace edgewise
