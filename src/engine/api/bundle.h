// The data that `edgewise package` links into an application. An edgewise_package is its first byte.
#pragma once

#include "engine/runtime/cache_file.h"

namespace edgewise::embed {

// Points into memory that it does not own.
struct Bundle {
  struct Model {
    const char* name = nullptr;
    std::vector<const char*> options;
    uint64_t fingerprint = 0;
    std::span<const std::byte> plan;  // empty if the plan is a separate file
  };

  std::vector<Model> models;
  Tuning tuning;

  // The bytes must be placed at a multiple of kAlignment.
  Bytes serialize() const;
  // The bytes are linked into the program, so they are trusted and not validated.
  static Result<Bundle> at(const void* start);
};

}  // namespace edgewise::embed
