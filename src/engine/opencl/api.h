// OpenCL 1.2, from a library that is loaded at run time.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <memory>
#include <string>
#include <vector>

#include "base/error.h"

// clang-format off
#define EW_OPENCL_FUNCTIONS(X)                                                                              \
  X(clBuildProgram) X(clCreateBuffer) X(clCreateCommandQueue) X(clCreateContext) X(clCreateImage)           \
  X(clCreateKernel) X(clCreateProgramWithBinary) X(clCreateProgramWithSource) X(clEnqueueNDRangeKernel)     \
  X(clEnqueueReadBuffer) X(clEnqueueWriteBuffer) X(clFinish) X(clFlush) X(clGetDeviceIDs)                   \
  X(clGetDeviceInfo) X(clGetEventProfilingInfo) X(clGetKernelWorkGroupInfo) X(clGetPlatformIDs)             \
  X(clGetPlatformInfo) X(clGetProgramBuildInfo) X(clGetProgramInfo) X(clReleaseCommandQueue)                \
  X(clReleaseContext) X(clReleaseEvent) X(clReleaseKernel) X(clReleaseMemObject) X(clReleaseProgram)        \
  X(clSetKernelArg)
// clang-format on

namespace edgewise::opencl {

struct Api {
  // NOLINTNEXTLINE(bugprone-macro-parentheses): `function` is a name
#define EW_DECLARE(function) decltype(::function)* function = nullptr;
  EW_OPENCL_FUNCTIONS(EW_DECLARE)
#undef EW_DECLARE
  std::string library;

  // Without a name, loads $EDGEWISE_OPENCL, or else searches the library folders of Linux and Android.
  static Result<Api> load(const std::string& name);

  std::vector<std::pair<cl_platform_id, cl_device_id>> devices() const;
};

// One of OpenCL's objects, such as a cl_mem, which is released with its last copy.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

// `doing` completes "OpenCL failed to".
Result<void> check(cl_int status, std::string_view doing);

// Calls a clCreate function, which takes a pointer to its status last.
template <class Handle, class Create, class... Arguments>
Result<Owned<Handle>> make(std::string_view doing, cl_int (*release)(Handle), Create create,
                           Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  const Handle handle = create(arguments..., &status);
  EW_TRY(check(status, doing));
  return Owned<Handle>(handle, release);
}

// Calls a clGet*Info function for a number or a string. A failure gives 0, or "".
template <class Value, class Get, class... Arguments>
Value query_info(Get get, Arguments... arguments) {
  Value value{};
  if constexpr (std::is_same_v<Value, std::string>) {
    size_t size = 0;
    if (get(arguments..., 0, nullptr, &size) == CL_SUCCESS) value.resize(size);
    get(arguments..., value.size(), value.data(), nullptr);
    value.erase(value.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  } else {
    get(arguments..., sizeof value, &value, nullptr);
  }
  return value;
}

}  // namespace edgewise::opencl
