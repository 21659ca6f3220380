// The data that `edgewise package` links into an application. An edgewise_package is its first byte.
#pragma once

#include "engine/runtime/cache_file.h"

namespace edgewise::embed {

// It owns nothing but its lists.
struct Bundle {
  struct Model {
    const char* name = nullptr;
    std::vector<const char*> options;
    uint64_t fingerprint = 0;
    std::span<const std::byte> plan;  // empty where that is a file
  };

  std::vector<Model> models;
  Tuning tuning;

  // The bytes must be placed at a multiple of kAlignment.
  Bytes serialize() const;
  // They are part of the program, so they are trusted as its code is.
  static Result<Bundle> at(const void* start);
};

}  // namespace edgewise::embed
