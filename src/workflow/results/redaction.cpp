// Removes private data from what --post sends.
#include <nlohmann/json.hpp>
#include <set>

#include "base/environment.h"
#include "workflow/results/results_file.h"

namespace edgewise {
namespace {

// Longest first, so that a folder goes before its parent.
using Folders = std::set<std::string, std::greater<>>;

// Layers and tensors have names such as "/head/Conv", which are no paths.
bool is_from_the_model(const Json& object, std::string_view key) {
  return key == "name" && (object.contains("op") || object.contains("sqnr_db"));
}

// Calls visit(text) for each text that may hold a path.
template <class Visit>
void for_each_text(Json& value, const Visit& visit) {
  if (value.is_string()) return visit(value.get_ref<std::string&>());
  if (!value.is_structured()) return;
  for (const auto& member : value.items()) {
    if (!(value.is_object() && is_from_the_model(value, member.key()))) for_each_text(member.value(), visit);
  }
}

void find_folders(const Json& value, Folders& folders) {
  constexpr std::string_view kPathKeys[] = {"artifact", "data", "file", "log", "model", "project"};
  if (!value.is_structured()) return;
  for (const auto& member : value.items()) {
    find_folders(member.value(), folders);
    if (!member.value().is_string() || std::ranges::count(kPathKeys, member.key()) == 0) continue;
    Path path = member.value().get<std::string>();
    if (!path.has_filename()) path = path.parent_path();
    if (path.is_absolute()) folders.insert((path.parent_path() / "").string());
  }
}

bool starts_path(const std::string& text, size_t at) {
  return text[at] == '/' &&
         (at == 0 || std::string_view(" \t\n='\"([,").find(text[at - 1]) != std::string_view::npos);
}

// A path may have spaces in it, so it is taken to run on to the next punctuation or path. Cutting too much is
// the lesser fault.
size_t end_of_path(const std::string& text, size_t from) {
  size_t end = text.find_first_of("\n\t'\"", from);
  for (const char* stop : {": ", "; ", ", ", " /"}) end = std::min(end, text.find(stop, from));
  return end;
}

// A known folder may have even punctuation in it.
void cut_paths(std::string& text, const Folders& folders) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (!starts_path(text, at)) continue;
    const auto known = std::ranges::find_if(
        folders, [&](const std::string& folder) { return text.compare(at, folder.size(), folder) == 0; });
    const size_t rest = at + (known == folders.end() ? 1 : known->size());
    const std::string_view word = std::string_view(text).substr(rest, end_of_path(text, rest) - rest);
    const size_t slash = word.size() < 2 ? std::string_view::npos : word.rfind('/', word.size() - 2);
    if (slash != std::string_view::npos || known != folders.end())
      text.erase(at, rest - at + (slash == std::string_view::npos ? 0 : slash + 1));
  }
}

}  // namespace

std::string without_private_data(std::string_view json) {
  Json document = Json::parse(json);
  if (document.contains("models")) {
    for (Json& model : document["models"]) model["thumbnails"] = Json::array();
  }
  Folders folders;
  find_folders(document, folders);
  if (const char* home = environment_value("HOME")) folders.insert((Path(home) / "").string());
  std::error_code unknown;
  folders.insert((std::filesystem::current_path(unknown) / "").string());
  folders.erase("");
  for_each_text(document, [&](std::string& text) { cut_paths(text, folders); });
  return dump_json(document);
}

}  // namespace edgewise
