#pragma once

#include <compare>
#include <optional>
#include <string>

#include "base/file.h"

namespace edgewise {

// An XXH3-128 hash, which names content in the caches and in the runner's store.
struct Hash {
  uint64_t high = 0, low = 0;

  static Hash of(std::span<const std::byte> contents);
  // Reads in small pieces, so that the file never counts as this process's memory.
  static std::optional<Hash> of_file(const Descriptor& file);
  static std::optional<Hash> parse(std::string_view name);

  // 32 hexadecimal digits.
  std::string name() const { return fmt::format("{:016x}{:016x}", high, low); }
  auto operator<=>(const Hash&) const = default;  // NOLINT(modernize-use-nullptr): a false positive
};

}  // namespace edgewise
