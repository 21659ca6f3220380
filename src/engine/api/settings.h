#pragma once

#include "engine/opencl/session.h"

namespace edgewise::embed {

// What an application asks of a context. Unless it names a cache, nothing is kept on the disk.
struct Settings {
  bool is_on_opencl = false;
  opencl::SessionSetup setup{.load = {.use_cache = false}};

  // Each is NAME=VALUE, or NAME for a switch, with the names of the command line's flags.
  // A packaged model has `defaults`, which `options` override.
  static Result<Settings> parse(std::span<const char* const> defaults, const char* const* options);
};

}  // namespace edgewise::embed
