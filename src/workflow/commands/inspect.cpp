#include "workflow/commands/inspect.h"

#include "engine/runtime/session.h"
#include "host/text_file.h"
#include "workflow/steps/import.h"

namespace edgewise {
namespace {

Result<void> compile_and_load(const Graph& graph) {
  EW_TRY(Session::create(EW_TRY(compile(graph))));
  return {};
}

}  // namespace

using analysis::BuiltInProfile;
using analysis::TargetProfile;

std::string profile_names() {
  return join(analysis::built_in_profiles(), [](const BuiltInProfile& profile) { return profile.name; });
}

Result<BuiltInProfile> find_profile(const std::string& name) {
  for (const BuiltInProfile& profile : analysis::built_in_profiles()) {
    if (profile.name == name) return profile;
  }
  return invalid("unknown target '{}'", name)
      .hint("choose from: {}; or name a profile's file", profile_names());
}

Result<TargetProfile> load_profile(const std::string& name_or_file) {
  const Result<BuiltInProfile> built_in = find_profile(name_or_file);
  if (built_in.ok()) return analysis::parse_target_profile(std::string(built_in->yaml));
  std::error_code unknown;
  if (name_or_file.find_first_of("./") == std::string::npos &&
      !std::filesystem::exists(name_or_file, unknown))
    return built_in.error();
  const FileBytes file = EW_TRY(FileBytes::open(name_or_file));
  const std::string yaml = EW_TRY(decode_yaml(file.text()).within("{}", name_or_file));
  return analysis::parse_target_profile(yaml).within("{}", name_or_file);
}

Result<Inspection> run_inspect(const std::string& model, const ModelConfig& config,
                               const TargetProfile* profile, std::vector<Path>& files,
                               const Progress& progress) {
  const OpenedModel opened = EW_TRY(OpenedModel::open(source_at(model), config, progress));
  EW_TRY(opened.refuse_plan());
  files.insert(files.end(), opened.files.begin(), opened.files.end());
  return inspect(*opened.model, opened.options.import, profile, compile_and_load);
}

}  // namespace edgewise
