#pragma once

#include <compare>
#include <optional>
#include <string>

#include "base/file.h"

namespace edgewise {

// What the store calls a file: the XXH3-128 hash of its contents.
struct Hash {
  uint64_t high = 0, low = 0;

  static Hash of(std::span<const std::byte> contents);
  // Reads the file in small pieces, so that it never counts as this process's memory.
  static std::optional<Hash> of_file(const Descriptor& file);
  static std::optional<Hash> parse(std::string_view name);

  // 32 hexadecimal digits.
  std::string name() const { return fmt::format("{:016x}{:016x}", high, low); }
  auto operator<=>(const Hash&) const = default;  // NOLINT(modernize-use-nullptr): it sees a 0 in this
};

}  // namespace edgewise
