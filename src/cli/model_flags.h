#pragma once

#include "cli/flags.h"
#include "cli/values.h"
#include "compiler/formats/sources.h"
#include "targets/backends/backend.h"

namespace edgewise::cli {

// MODEL and the flags that say how to read it, once checked against each other.
struct OpenedModel {
  Path path;                         // as the user knows it, which may be an address
  std::optional<Model> model;        // this,
  std::optional<Artifact> artifact;  // or this
  ModelOptions options;
  std::vector<Path> files;  // all that was read

  std::vector<std::string> input_names() const;
  Result<Artifact> build(const Backend& backend) const;
};

class ModelFlags {
 public:
  // Whether MODEL may be a back end's artifact in place of ONNX. Where two models are opened, the flags are
  // for those that are no artifacts.
  enum class Takes { kOnnx, kOnnxOrArtifact, kEitherOfTwo };

  explicit ModelFlags(Takes takes) : takes_(takes) {}

  void declare_path(Flags& flags, bool required = true);
  void declare_options(Flags& flags);
  // Goes after declare_options().
  void declare_rewrites(Flags& flags);

  bool has_path() const { return !path_.empty(); }
  // Fails if any flag is given that only a model could obey.
  Result<void> suit_an_artifact() const;
  Result<OpenedModel> open(const Backend& backend) const { return open(path_, backend); }
  // For a command that declares MODEL itself.
  Result<OpenedModel> open(const std::string& given, const Backend& backend) const;
  // It adds any file that it reads to the list.
  Result<ImportOptions> import_options(const Model& model, std::vector<Path>& read) const;

 private:
  Result<OpenedModel> open_artifact(const FileBytes& file, const LocatedModel& located) const;

  Takes takes_;
  std::string path_;
  std::vector<std::string> shapes_, constants_, outputs_;
  bool no_rewrites_ = false;
};

// For an assignment that names none of the model's inputs.
Error unknown_input(std::string_view assignment, const std::vector<std::string>& names);

}  // namespace edgewise::cli
