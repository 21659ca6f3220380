#pragma once

#include "engine/opencl/cache.h"
#include "engine/opencl/context.h"
#include "engine/opencl/launch.h"

namespace edgewise::opencl {

// Builds each variant of a kernel once: from the cache's binary, or from source where there is none or the
// driver rejects it. Shapes are arguments, so a model needs far fewer programs than it has layers.
class Programs {
 public:
  Programs(const Context& context, Cache& cache, bool checks_bounds, Statistics& statistics)
      : context_(context), cache_(cache), checks_bounds_(checks_bounds), statistics_(statistics) {}

  bool checks_bounds() const { return checks_bounds_; }
  Result<Owned<cl_kernel>> kernel_for(const Launch& launch);
  // The largest work-group of this kernel, which its register use may make smaller than the device's.
  Result<int64_t> max_group_size(const Launch& launch);

  // Whether the launch's program was compiled from source, and is not in the cache yet.
  bool is_new(const Launch& launch) const { return programs_.at(cache_key(launch)).is_new; }
  // Caches the launch's program. It should have run first, since some drivers finish compiling only then.
  void cache_binary(const Launch& launch);

 private:
  struct Program {
    Owned<cl_program> handle;
    bool is_new = false;
  };

  std::string definitions(const Launch& launch) const;
  std::string cache_key(const Launch& launch) const {
    return definitions(launch).append(launch.kernel) + launch.entry_source();
  }
  Result<Owned<cl_kernel>> kernel_in(const Program& program, const Launch& launch) const;
  Result<Program> built(Owned<cl_program> handle, const Launch& launch) const;
  Result<Program> from_binary(std::span<const std::byte> binary, const Launch& launch) const;
  Result<Program> load(const Launch& launch);

  const Context& context_;
  Cache& cache_;
  bool checks_bounds_;
  Statistics& statistics_;
  std::map<std::string, Program> programs_;
};

}  // namespace edgewise::opencl
