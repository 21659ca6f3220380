#include "engine/opencl/api.h"

#include "base/environment.h"
#include "base/file.h"
#include "base/shared_library.h"

namespace edgewise::opencl {
namespace {

// The first name is the ICD loader. Phones and some boards have only their GPU vendor's library.
constexpr const char* kLibraryNames[] = {"libOpenCL.so.1", "libOpenCL.so", "libGLES_mali.so", "libmali.so",
                                         "libPVROCL.so"};

std::vector<std::string> default_libraries() {
  std::vector<std::string> files(std::begin(kLibraryNames), std::end(kLibraryNames));
  const std::string lib = sizeof(void*) == 8 ? "lib64" : "lib";
  for (const Path root : {"/vendor", "/system/vendor", "/system"}) {
    for (const Path& folder : {root / lib, root / lib / "egl"}) {
      for (const char* name : kLibraryNames) {
        if (is_file(folder / name)) files.push_back(folder / name);
      }
    }
  }
  return files;
}

// Calls one of the functions that list objects. A platform without devices is no error.
template <class Handle, class List, class... Arguments>
std::vector<Handle> listed(List list, Arguments... arguments) {
  cl_uint count = 0;
  if (list(arguments..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Handle> handles(count);
  if (list(arguments..., count, handles.data(), nullptr) != CL_SUCCESS) return {};
  return handles;
}

Result<Api> load_library(const std::string& file) {
  const SharedLibrary library = EW_TRY(SharedLibrary::open(file.c_str()));
  Api api{.library = file};
  // NOLINTNEXTLINE(bugprone-macro-parentheses): `function` is a name
#define EW_FIND(function) api.function = EW_TRY(library.find<decltype(::function)>(#function));
  EW_OPENCL_FUNCTIONS(EW_FIND)
#undef EW_FIND
  return api;
}

}  // namespace

Result<Api> Api::load(const std::string& name) {
  const char* named = name.empty() ? environment_value("EDGEWISE_OPENCL") : name.c_str();
  if (named) {
    Result<Api> api = load_library(named);
    if (api.ok()) return api;
    return api.error().hint("name an OpenCL 1.2 library, or name none for a search");
  }
  std::string failure;
  std::optional<Api> idle;  // an ICD loader without drivers may sit beside the vendor's library
  for (const std::string& file : default_libraries()) {
    Result<Api> api = load_library(file);
    if (api.ok() && !api->devices().empty()) return api;
    if (api.ok()) {
      idle = idle.value_or(*api);
    } else if (file.starts_with('/') || SharedLibrary::open(file.c_str()).ok()) {
      failure = api.error().message();
    }
  }
  if (idle) return *idle;
  return device_failure("there is no OpenCL library{}",
                        failure.empty() ? "" : " that can be used: " + failure)
      .hint("install the GPU's OpenCL driver, or name its library with --opencl-library");
}

std::vector<std::pair<cl_platform_id, cl_device_id>> Api::devices() const {
  std::vector<std::pair<cl_platform_id, cl_device_id>> all;
  for (const cl_platform_id platform : listed<cl_platform_id>(clGetPlatformIDs)) {
    for (const cl_device_id id : listed<cl_device_id>(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL))
      all.emplace_back(platform, id);
  }
  return all;
}

Result<void> check(cl_int status, std::string_view doing) {
  switch (status) {
    case CL_SUCCESS: return {};
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_HOST_MEMORY:
    case CL_INVALID_BUFFER_SIZE:
      return device_failure("OpenCL has too little memory to {} (error {})", doing, status)
          .hint("use --opencl-precision fp16, or a smaller input or batch");
    case CL_OUT_OF_RESOURCES:
      return device_failure("OpenCL has too few resources to {} (error {})", doing, status)
          .hint("memory may be short, or a watchdog may have ended a long kernel: see --launch-limit");
    default: return device_failure("OpenCL failed to {} (error {})", doing, status);
  }
}

}  // namespace edgewise::opencl
