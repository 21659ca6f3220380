#include "engine/opencl/programs.h"

#include <algorithm>

#include "engine/opencl/sources.h"

namespace edgewise::opencl {

std::string Programs::definitions(const Launch& launch) const {
  return launch.definitions + (checks_bounds_ ? "#define CHECKS\n" : "");
}

Result<Owned<cl_kernel>> Programs::kernel_in(const Program& program, const Launch& launch) const {
  return make("find a kernel", context_.api.clReleaseKernel, context_.api.clCreateKernel,
              program.handle.get(), launch.entry_name().c_str());
}

// No fast-math option is set, since those lose NaN and infinity. -w stops drivers that print their warnings.
Result<Programs::Program> Programs::built(Owned<cl_program> handle, const Launch& launch) const {
  const Api& api = context_.api;
  const std::string flags = fmt::format("-cl-std=CL{} -w", launch.language);
  const cl_int status = api.clBuildProgram(handle.get(), 1, &context_.id, flags.c_str(), nullptr, nullptr);
  if (status == CL_SUCCESS) return Program{std::move(handle)};
  return check(status, fmt::format("build the kernel '{}' for {}", launch.kernel, context_.device.name))
      .error()
      .with_log(query_info<std::string>(api.clGetProgramBuildInfo, handle.get(), context_.id,
                                        CL_PROGRAM_BUILD_LOG));
}

Result<Programs::Program> Programs::from_binary(std::span<const std::byte> binary,
                                                const Launch& launch) const {
  const size_t size = binary.size();
  const auto* data = reinterpret_cast<const unsigned char*>(binary.data());
  Owned<cl_program> handle =
      EW_TRY(make("load a program", context_.api.clReleaseProgram, context_.api.clCreateProgramWithBinary,
                  context_.handle.get(), 1, &context_.id, &size, &data, nullptr));
  Program program = EW_TRY(built(std::move(handle), launch));
  EW_TRY(kernel_in(program, launch));
  return program;
}

Result<Programs::Program> Programs::load(const Launch& launch) {
  if (const std::optional<std::span<const std::byte>> binary = cache_.find(cache_key(launch))) {
    Result<Program> program = from_binary(*binary, launch);
    ++(program.ok() ? statistics_.programs_cached : statistics_.programs_rejected);
    if (program.ok()) return program;
  }
  const std::string source = definitions(launch) + source_of(launch.kernel) + launch.entry_source();
  const char* text = source.c_str();
  Owned<cl_program> handle =
      EW_TRY(make("take a kernel's source", context_.api.clReleaseProgram,
                  context_.api.clCreateProgramWithSource, context_.handle.get(), 1, &text, nullptr));
  Program program = EW_TRY(built(std::move(handle), launch));
  program.is_new = true;
  ++statistics_.programs_compiled;
  return program;
}

Result<Owned<cl_kernel>> Programs::kernel_for(const Launch& launch) {
  const std::string name = cache_key(launch);
  if (!programs_.contains(name)) programs_.emplace(name, EW_TRY(load(launch)));
  return kernel_in(programs_[name], launch);
}

Result<int64_t> Programs::max_group_size(const Launch& launch) {
  const Owned<cl_kernel> kernel = EW_TRY(kernel_for(launch));
  const auto items = query_info<size_t>(context_.api.clGetKernelWorkGroupInfo, kernel.get(), context_.id,
                                        CL_KERNEL_WORK_GROUP_SIZE);
  return std::clamp<int64_t>(items, 1, context_.device.max_group_size);
}

void Programs::cache_binary(const Launch& launch) {
  Program& program = programs_.at(cache_key(launch));
  if (!std::exchange(program.is_new, false)) return;
  const Api& api = context_.api;
  Bytes binary(query_info<size_t>(api.clGetProgramInfo, program.handle.get(), CL_PROGRAM_BINARY_SIZES));
  std::byte* data = binary.data();
  if (data && api.clGetProgramInfo(program.handle.get(), CL_PROGRAM_BINARIES, sizeof data, &data, nullptr) ==
                  CL_SUCCESS)
    cache_.put(cache_key(launch), binary);
}

}  // namespace edgewise::opencl
