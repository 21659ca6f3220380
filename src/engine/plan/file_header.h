// The first bytes of a plan file.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace edgewise {

static_assert(std::endian::native == std::endian::little, "plans are little-endian and are read in place");

struct PlanHeader {
  static constexpr std::array<char, 8> kMagic{'\x89', 'E', 'W', 'P', '\r', '\n', '\x1a', '\n'};
  // Version 2 adds constants that are stored narrower than their type. A plan without any is version 1.
  static constexpr uint64_t kLatestVersion = 2;
  static constexpr uint64_t kWeightsAlignment = 16384;  // the largest page size of common boards and phones

  std::array<char, 8> magic = kMagic;
  uint64_t version = 1;
  uint64_t description_bytes = 0;  // the FlatBuffer, which follows this header
  uint64_t weights_offset = 0;     // from the start of the file
  uint64_t weights_bytes = 0;      // to the end of the file
  uint64_t description_hash = 0;   // XXH3-64 of all from here to the weights, seeded with description_bytes
  uint64_t weights_hash = 0;
  uint64_t reserved = 0;
};

static_assert(sizeof(PlanHeader) == 64);

}  // namespace edgewise
