// Plans and the runtime, as libraries that an application links. docs/embedding.md lists what is in a
// package.
#pragma once

#include "targets/backends/backend.h"

namespace edgewise::package {

inline constexpr std::string_view kArchitectures[] = {"x86_64", "aarch64", "armv7", "android-aarch64",
                                                      "android-armv7"};

struct Model {
  std::string name;
  Artifact plan;
  // The defaults of the model's contexts.
  const Backend* backend = nullptr;
  int64_t threads = 1;
  BackendOptionValues flags;
  // From the sweep's results, if any.
  std::string recipe, preprocess_json = "null", decoder_json = "null";
  std::optional<bool> is_confirmed;
  std::optional<int64_t> samples_needed;
  std::vector<std::string> warnings;  // in words

  std::vector<std::string> tuned_for;  // CPUs and GPUs
  Tuning tuning;

  std::vector<std::string> options() const;
};

struct Request {
  std::string name;
  std::vector<std::string> architectures;
  bool embeds_weights = true;
  std::vector<Model> models;

  // Checks everything except the models' plans, so that it can come before slow work.
  Result<void> check() const;
};

struct Package {
  Bytes archive;
  std::string manifest;  // JSON
};

// A name that check() accepts, for a package or a model that the user has not named.
std::string package_name_from(const Path& file);
std::string model_name_from(std::string_view text);

// Drops the names of layers, and notes. It must come before tuning, which holds for one plan's very bytes.
Result<void> obfuscate(Model& model);

// Tunes on the device, unless its cache has a tuning, and adds the result to the model.
Result<void> tune(Model& model, const std::shared_ptr<Device>& device, EngineRequest request);

// The same request always gives the same files.
Result<Package> assemble(const Request& request);

}  // namespace edgewise::package
