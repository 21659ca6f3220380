// Names become files, C symbols and CMake targets, so they are kept to what all of those take as it is.
#include <set>

#include "base/text.h"
#include "workflow/package/package.h"

namespace edgewise::package {
namespace {

constexpr size_t kMaxNameLength = 64;

bool is_ascii_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// Anything else than letters, digits and `extras` becomes '_'.
std::string sanitized(std::string_view text, std::string_view extras) {
  std::string name(text.substr(0, kMaxNameLength));
  for (char& c : name) {
    if (!is_ascii_letter(c) && !(c >= '0' && c <= '9') && extras.find(c) == std::string::npos) c = '_';
  }
  return name;
}

}  // namespace

std::string package_name_from(const Path& file) {
  const std::string whole = file.filename(), stem = whole.substr(0, whole.find('.'));
  return sanitized(!stem.empty() && is_ascii_letter(stem[0]) ? stem : "models_" + stem, "");
}

std::string model_name_from(std::string_view text) { return sanitized(text, "-."); }

Result<void> Request::check() const {
  if (name != package_name_from(name))
    return invalid("'{}' cannot be a package's name", name)
        .hint("start with a letter, and use up to {} letters, digits and '_'", kMaxNameLength);
  // Its header would declare the type's own name.
  if (name == "edgewise") return invalid("a package cannot be called edgewise").hint("choose another --name");
  for (const std::string& architecture : architectures) {
    if (std::ranges::count(kArchitectures, architecture) == 0)
      return invalid("--arch: unknown architecture '{}'", architecture)
          .hint("choose from: {}", join(kArchitectures));
  }
  std::set<std::string> seen;  // some file systems ignore case
  for (const Model& model : models) {
    if (model.name.empty() || model.name != model_name_from(model.name))
      return invalid("'{}' cannot be a model's name", model.name)
          .hint("use up to {} letters, digits, '_', '-' and '.'", kMaxNameLength);
    if (!seen.insert(lower_case(model.name)).second)
      return invalid("two models are called '{}'", model.name)
          .hint("name one of them, as in other=model.onnx");
  }
  return {};
}

}  // namespace edgewise::package
