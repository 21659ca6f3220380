#include "runner/dynamic/onnx_runtime.h"

#include <sys/stat.h>

#include "base/environment.h"
#include "base/text.h"
#include "runner/command.h"
#include "runner/work_folder.h"

namespace edgewise::runner {
namespace {

constexpr std::string_view kLibraryName = "libonnxruntime.so";
constexpr uint32_t kOldestVersion = 12;  // the first that appends a provider by its name

// In a folder of libraries, in an environment, or anywhere on the way from that to the wheel's own folder.
std::optional<Path> library_under(const Path& folder) {
  std::vector<Path> places = {folder, folder / "lib", folder / "capi", folder / "onnxruntime/capi"};
  for (const std::string& name : names_in_folder(folder / "lib")) {
    if (!name.starts_with("python3")) continue;
    for (const char* packages : {"site-packages", "dist-packages"})
      places.push_back(folder / "lib" / name / packages / "onnxruntime/capi");
  }
  for (const Path& place : places) {
    std::vector<std::string> names = names_in_folder(place);
    std::erase_if(names, [&](const std::string& name) {
      return !name.starts_with(kLibraryName) || !is_file(place / name);
    });
    if (!names.empty()) return place / std::ranges::min(names);
  }
  return std::nullopt;
}

// Only Python knows which of its installations is in use.
std::optional<Path> library_of_python(const std::string& python) {
  constexpr const char* kScript = "import importlib.util as u; print(u.find_spec('onnxruntime').origin)";
  const Result<Executed> asked = execute({{python, "-c", kScript}, {}, 20}, [] {});
  if (!asked.ok() || asked->status != 0) return std::nullopt;
  const std::string_view log = std::string_view(asked->log).substr(0, asked->log.rfind('\n'));
  return library_under(Path(split(log, '\n').back()).parent_path());
}

Result<SharedLibrary> open_named(const Path& named) {
  const std::optional<Path> file = is_folder(named) ? library_under(named) : named;
  if (!file) return device_failure("{} holds no {}", named.string(), kLibraryName);
  const Result<SharedLibrary> code = SharedLibrary::open(file->c_str());
  return code.ok() ? code : code.error().hint("name ONNX Runtime's library, as it is on the device");
}

Result<SharedLibrary> open_library(const FindLibrary& request) {
  if (!request.python.empty()) {
    if (const std::optional<Path> file = library_of_python(request.python)) return open_named(*file);
    return device_failure("{} has no onnxruntime package that holds {}", request.python, kLibraryName)
        .hint("pip install 'onnxruntime>=1.19', or set EDGEWISE_PYTHON to a Python that has it");
  }
  const std::string& named = request.library;
  const char* variable = environment_value("EDGEWISE_ONNXRUNTIME");
  if (!named.empty() || variable) return open_named(from_home(named.empty() ? variable : named));
  for (const char* name : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const char* folder = environment_value(name);
    if (const std::optional<Path> file = folder ? library_under(folder) : std::nullopt)
      return open_named(*file);
  }
  for (const char* name : {"libonnxruntime.so.1", "libonnxruntime.so"}) {
    Result<SharedLibrary> code = SharedLibrary::open(name);
    // A library that is there and does not load must not be silently replaced by another.
    if (code.ok() || !code.error().message().starts_with(fmt::format("{}: cannot open", name))) return code;
  }
  for (const Path& folder : {Path(from_home("~/.local")), Path("/usr/local"), Path("/usr")}) {
    if (const std::optional<Path> file = library_under(folder)) return open_named(*file);
  }
  if (const std::optional<Path> file = library_of_python("python3")) return open_named(*file);
  return device_failure("it has no {}", kLibraryName)
      .hint("pip install onnxruntime there, or name the library with --onnxruntime");
}

Result<std::string> find_plugin(const FindLibrary& request, const Path& library) {
  if (!request.plugin.empty()) {
    const std::string named = from_home(request.plugin);
    if (is_file(named)) return named;
    return device_failure("{}: no such file", named)
        .hint("name the provider's library, as it is on the device");
  }
  const Path folder = library.parent_path();
  for (const Path& place : {folder.parent_path().parent_path() / request.plugin_package, folder}) {
    if (!request.plugin_name.empty() && is_file(place / request.plugin_name))
      return (place / request.plugin_name).string();
  }
  return std::string();
}

std::string fingerprint_of(const std::string& file) {
  struct stat status {};
  stat(file.c_str(), &status);
  return fmt::format("{} {}", status.st_size, status.st_mtime);
}

}  // namespace

Result<OnnxRuntime> OnnxRuntime::find(const FindLibrary& request) {
  setenv("ORT_DISABLE_TELEMETRY", "1", 1);
  const SharedLibrary code = EW_TRY(open_library(request));
  const auto entry = EW_TRY(code.find<decltype(OrtGetApiBase)>("OrtGetApiBase"));
  Dl_info origin{};
  dladdr(reinterpret_cast<void*>(entry), &origin);
  OnnxLibrary library{origin.dli_fname, entry()->GetVersionString()};

  const std::vector<std::string_view> parts = split(library.version, '.');
  const uint32_t minor =
      parts.size() > 1 && parts[0] == "1" ? parse_number<uint32_t>(parts[1]).value_or(0) : 0;
  const uint32_t version = std::min<uint32_t>(minor, ORT_API_VERSION);
  const OrtApi* api = version < kOldestVersion ? nullptr : entry()->GetApi(version);
  if (!api)
    return device_failure("{} is ONNX Runtime {}, a version that we do not know", library.path,
                          library.version)
        .hint("use 1.{} or later", kOldestVersion);

  library.plugin = EW_TRY(find_plugin(request, library.path));
  library.fingerprint = fmt::format("{} {}", fingerprint_of(library.path), fingerprint_of(library.plugin));
  OnnxRuntime runtime{std::move(library), code, api, version};
  char** names = nullptr;
  int count = 0;
  EW_TRY(runtime.check(api->GetAvailableProviders(&names, &count)));
  for (const char* name : std::span(names, count)) runtime.library.providers.push_back(without_suffix(name));
  EW_TRY(runtime.check(api->ReleaseAvailableProviders(names, count)));
  return runtime;
}

Result<void> OnnxRuntime::check(OrtStatus* status) const {
  if (!status) return {};
  const OrtErrorCode code = api->GetErrorCode(status);
  const std::string message = api->GetErrorMessage(status);
  api->ReleaseStatus(status);
  const bool is_the_models = code == ORT_NOT_IMPLEMENTED || code == ORT_INVALID_GRAPH;
  return Error(is_the_models ? ErrorKind::kUnsupported : ErrorKind::kDevice,
               "ONNX Runtime: " + message.substr(0, message.find_last_not_of(" \n") + 1));
}

}  // namespace edgewise::runner
