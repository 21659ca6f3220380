#pragma once

#include "engine/opencl/session.h"

namespace edgewise::embed {

// The options of a context. Nothing is written to the disk unless the application names a cache.
struct Settings {
  bool is_on_opencl = false;
  opencl::SessionSetup setup{.load = {.use_cache = false}};

  // An option is NAME=VALUE, or NAME for a switch, with the names of the command line's flags. A packaged
  // model has `defaults`, which `options` override.
  static Result<Settings> parse(std::span<const char* const> defaults, const char* const* options);
};

}  // namespace edgewise::embed
