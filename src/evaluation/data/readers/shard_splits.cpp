#include "evaluation/data/readers/shard_splits.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "evaluation/data/readers/sample_files.h"

namespace edgewise {
namespace {

// In order of preference for scoring.
constexpr std::array<std::string_view, 7> kSplits = {"validation", "valid", "val",  "dev",
                                                     "eval",       "test",  "train"};

bool is_split(std::string_view word) { return std::ranges::count(kSplits, word) > 0; }

// "mnist-test" of mnist-test-00000-of-00002-1f0a.parquet.
std::string without_numbering(const Path& shard) {
  std::string stem = lower_case(shard.stem().string());
  stem.erase(std::min(stem.rfind("-of-"), stem.size()));
  stem.erase(stem.find_last_not_of("0123456789-_.") + 1);
  return stem;
}

struct ShardSplit {
  std::string split;  // empty where it is not one of kSplits
  Path set;           // the same for all shards of one split of one configuration

  // As in data/test-00000-of-00002.parquet, mnist-test.arrow or test/0000.parquet.
  static ShardSplit of(const Path& relative) {
    const std::string stem = without_numbering(relative);
    const std::string word = stem.substr(stem.find_last_of("-_.") + 1);
    if (is_split(word)) return {word, relative.parent_path() / stem};
    for (Path folder = relative.parent_path(); !folder.empty(); folder = folder.parent_path()) {
      const std::string name = lower_case(folder.filename().string());
      if (is_split(name)) return {name, folder};
    }
    const bool is_numbered = relative.stem().string().find("-of-") != std::string::npos;
    return {"", relative.parent_path() / (is_numbered ? stem : "")};
  }
};

Error several_sets(const std::map<Path, std::vector<Path>>& sets, const Path& folder) {
  const auto first_shard = [&](const auto& set) { return set.second[0].lexically_relative(folder).string(); };
  return invalid("has shards of several splits or configurations, such as {}", join(sets, first_shard))
      .hint("name a shard, or a folder that holds only one");
}

}  // namespace

bool is_shard_name(const Path& path) {
  return extension_of(path) == ".parquet" || extension_of(path) == ".arrow";
}

// A hub's snapshot is made of links, and its card may have a few images.
std::vector<Path> shards_in(const Path& folder) {
  namespace fs = std::filesystem;
  constexpr int kMaxShardDepth = 3, kMaxIllustrations = 32;
  std::vector<Path> shards;
  int samples = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    // `datasets` keeps what it has mapped or shuffled as cache-*.arrow, beside the data.
    const bool is_ignored = name.starts_with('.') || name.starts_with("cache-") || name == "metadata.parquet";
    if (is_ignored || entry.depth() == kMaxShardDepth) entry.disable_recursion_pending();
    if (!is_ignored && is_sample_name(name) && ++samples > kMaxIllustrations) return {};
    if (!is_ignored && is_shard_name(name)) shards.push_back(entry->path());
  }
  const auto has_a_split = [&](const Path& shard) {
    return !ShardSplit::of(shard.lexically_relative(folder)).split.empty();
  };
  if (samples > 0 && std::ranges::none_of(shards, has_a_split)) return {};
  std::ranges::sort(shards);
  return shards;
}

Result<std::vector<Path>> shards_of_one_split(const Path& folder, bool prefers_training) {
  std::map<std::string, std::map<Path, std::vector<Path>>, std::less<>> splits;
  for (const Path& shard : shards_in(folder)) {
    const ShardSplit place = ShardSplit::of(shard.lexically_relative(folder));
    splits[place.split][place.set].push_back(shard);
  }
  auto order = kSplits;
  if (prefers_training) std::rotate(order.begin(), order.end() - 1, order.end());
  const auto* best =
      std::ranges::find_if(order, [&](std::string_view split) { return splits.contains(split); });
  const std::string split(best == order.end() ? "" : *best);
  std::map<Path, std::vector<Path>> sets = splits[split];
  if (split == "train" && !prefers_training) sets.merge(splits[""]);  // one of those may be meant for scoring
  if (sets.size() != 1) return several_sets(sets, folder);
  return sets.begin()->second;
}

}  // namespace edgewise
