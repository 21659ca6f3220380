// Libraries that few runs need are loaded on demand, since linking them would slow every start.
#pragma once

#include <dlfcn.h>

#include "base/error.h"

namespace edgewise {

// Stays loaded until the process ends.
class SharedLibrary {
 public:
  static Result<SharedLibrary> open(const char* file) {
    void* handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!handle) return device_failure("{}", dlerror()).hint("install the package that holds {}", file);
    return SharedLibrary(handle);
  }

  template <class Function>
  Result<Function*> find(const char* name) const {
    void* address = dlsym(handle_, name);
    if (!address) return device_failure("{}", dlerror()).hint("install a newer version of that library");
    return reinterpret_cast<Function*>(address);
  }

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}

  void* handle_;
};

}  // namespace edgewise

// Declares a local pointer to a function of the library, with the name and type from the library's header.
// NOLINTNEXTLINE(bugprone-macro-parentheses): `function` is a name
#define EW_IMPORT(library, function) \
  const auto function = EW_TRY((library).find<decltype(::function)>(#function))
