#include "evaluation/data/readers/unmatched.h"

#include <xxhash.h>

#include <algorithm>

#include "base/text.h"
#include "evaluation/data/readers/sample_files.h"

namespace edgewise {
namespace {

// The same for "a/../b.jpg" and "b.jpg". Hashes keep the memory for a long list small.
uint64_t hash_of_path(const Path& path) {
  const Path normal = path.lexically_normal();
  return XXH3_64bits(normal.c_str(), normal.native().size());
}

}  // namespace

// One more name is stored than is shown, to tell whether there are others.
void NameCounter::add(const std::string& name, int64_t times) {
  constexpr size_t kMaxNames = 4;
  if (times == 0) return;
  count += times;
  first.insert(name);
  if (first.size() > kMaxNames) first.erase(std::prev(first.end()));
}

std::string NameCounter::examples() const {
  int shown = 0;
  return join(first, [&](const std::string& name) { return ++shown <= 3 ? name : "..."; });
}

void NameCounter::warn(std::vector<std::string>& warnings, std::string_view singular,
                       std::string_view plural) const {
  if (count > 0)
    warnings.push_back(fmt::format("{} {} ({})", count, count == 1 ? singular : plural, examples()));
}

std::vector<std::string> compare_with_folder(const std::vector<std::string>& listed, const Path& folder,
                                             Search search, const Path& list) {
  const Path root = std::filesystem::absolute(folder / ".");
  NameCounter missing, unlisted;
  std::vector<uint64_t> known;
  known.reserve(listed.size());
  std::set<Path> places;
  for (const std::string& name : listed) {
    const Path path = root / name;
    if (!is_file(path)) missing.add(Path(name).filename().string());
    known.push_back(hash_of_path(path));
    places.insert(search == Search::kWholeFolder ? root : path.parent_path().lexically_normal() / "");
  }
  std::ranges::sort(known);
  const bool are_tensors = is_sample_name(listed[0]) && !is_image_name(listed[0]);
  for (const Path& place : places) {
    for_each_file(place, search == Search::kWholeFolder, [&](const Path& name) {
      const bool is_sample = is_sample_name(name.native()) && is_image_name(name.native()) != are_tensors;
      if (is_sample && !std::ranges::binary_search(known, hash_of_path(place / name)))
        unlisted.add(name.string());
    });
  }
  const std::string where = list.filename().string(), noun = are_tensors ? "sample" : "image";
  std::vector<std::string> warnings;
  unlisted.warn(warnings, fmt::format("{} has no label in {}, and is not scored", noun, where),
                fmt::format("{}s have no label in {}, and are not scored", noun, where));
  missing.warn(warnings, fmt::format("{} listed in {} is missing", noun, where),
               fmt::format("{}s listed in {} are missing", noun, where));
  return warnings;
}

}  // namespace edgewise
