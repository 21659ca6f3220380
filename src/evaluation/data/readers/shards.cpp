// Hugging Face's Arrow and Parquet files. The Python package copies their samples into one pack in the cache,
// which is then mapped. python/edgewise/_shards.py has its layout.
#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "base/environment.h"
#include "base/text.h"
#include "evaluation/data/readers/sample_files.h"
#include "host/python.h"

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

bool is_shard_name(const Path& path) {
  return extension_of(path) == ".parquet" || extension_of(path) == ".arrow";
}

// Empty for a folder of images or tensors, where such files only hold metadata. A hub's snapshot is made of
// links, and its card may have a few images.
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
  if (sets.size() == 1) return sets.begin()->second;
  const auto first_shard = [&](const auto& set) { return set.second[0].lexically_relative(folder).string(); };
  return invalid("has shards of several splits or configurations, such as {}", join(sets, first_shard))
      .hint("name a shard, or a folder that holds only one");
}

// Shards are known by their dates and sizes. Reading them would take as long as packing them again.
Result<FileBytes> pack_of(const std::vector<Path>& shards, const OpenedSource& source) {
  const std::string column = source.wants_labels ? source.label_column : "-";
  std::string identity = fmt::format("{} {}", EDGEWISE_VERSION, column);
  std::vector<std::string> arguments = {"", column};
  for (const Path& shard : shards) {
    struct stat status {};
    if (stat(shard.c_str(), &status) != 0)
      return invalid("cannot read {}: {}", shard.string(), std::strerror(errno));
    std::error_code ignored;
    arguments.push_back(std::filesystem::absolute(shard, ignored));
    identity += fmt::format("\n{} {} {}.{}", arguments.back(), status.st_size, status.st_mtim.tv_sec,
                            status.st_mtim.tv_nsec);
  }
  const Path pack = EW_TRY(cache_folder("converted")) /
                    fmt::format("{:016x}.samples", XXH3_64bits(identity.data(), identity.size()));
  arguments[0] = pack;
  if (!is_file(pack)) EW_TRY(kShardsExtra.run("edgewise._shards", arguments));
  return FileBytes::open(pack);
}

struct SamplePack {
  std::span<const int64_t> extents;  // the offset and size of each sample
  std::vector<std::string> names, labels, classes;

  static std::optional<SamplePack> in(const FileBytes& file) {
    struct {
      uint64_t table, samples, classes;
    } end{};
    if (file.bytes().size() < sizeof end) return std::nullopt;
    const size_t size = file.bytes().size() - sizeof end;
    std::memcpy(&end, file.bytes().data() + size, sizeof end);
    if (end.table % kAlignment != 0 || end.table > size || end.samples == 0 ||
        end.samples > (size - end.table) / 16)
      return std::nullopt;
    SamplePack pack{{reinterpret_cast<const int64_t*>(file.bytes().data() + end.table), 2 * end.samples}};
    for (size_t i = 0; i < pack.extents.size(); i += 2) {
      const auto offset = static_cast<uint64_t>(pack.extents[i]),
                 bytes = static_cast<uint64_t>(pack.extents[i + 1]);
      if (offset % kAlignment != 0 || offset > end.table || bytes > end.table - offset) return std::nullopt;
    }
    const std::vector<std::string_view> texts =
        split(file.text().substr(0, size).substr(end.table + 16 * end.samples), '\0');
    if (texts.size() < 2 * end.samples || texts.size() - 2 * end.samples != end.classes) return std::nullopt;
    const auto labels = texts.begin() + end.samples, classes = labels + end.samples;
    pack.names.assign(texts.begin(), labels);
    if (!labels->empty()) pack.labels.assign(labels, classes);
    pack.classes.assign(classes, texts.end());
    return pack;
  }

  // The dataset's own class indices are used, unless the user lists the model's classes.
  Result<GroundTruth> ground_truth(const ClassList& listed) const {
    LabelTexts texts;
    for (const std::string& label : labels) {
      const size_t index = parse_class_index(label).value_or(INT32_MAX);
      texts.add(!listed.empty() && index < classes.size() ? classes[index] : label);
    }
    GroundTruth ground_truth = EW_TRY(texts.resolve(listed));
    if (ground_truth.names.empty()) ground_truth.names = classes;
    return ground_truth;
  }
};

}  // namespace

bool is_shards(const OpenedSource& source) {
  if (source.is_folder) return !shards_in(source.path).empty();
  const std::string_view start = source.file.text();
  return start.starts_with("PAR1") || start.starts_with("ARROW1") ||
         (is_shard_name(source.path) && start.starts_with("\xff\xff\xff\xff"));
}

Opened open_shards(const OpenedSource& source) {
  std::vector<Path> shards = {source.path};
  if (source.is_folder)
    shards =
        EW_TRY(shards_of_one_split(source.path, source.prefers_training).within("{}", source.path.string()));
  const FileBytes file = EW_TRY(pack_of(shards, source).within("{}", source.path.string()));
  const std::optional<SamplePack> pack = SamplePack::in(file);
  if (!pack)
    return invalid("{}: its copy in the cache is damaged", source.path.string())
        .hint("run `edgewise cache --clear`");
  SampleFiles files{shards[0].parent_path(), pack->names, shards};
  files.contents = [file, extents = pack->extents](int64_t index) {
    return file.slice(extents[2 * index], extents[2 * index + 1]);
  };
  if (!pack->labels.empty())
    files.ground_truth = EW_TRY(pack->ground_truth(source.classes).within("{}", source.path.string()));
  return open_sample_files(source, std::move(files));
}

}  // namespace edgewise
