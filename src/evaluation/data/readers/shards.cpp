// Hugging Face's Arrow and Parquet files. The Python package copies their samples into one pack in the cache,
// which is then mapped. python/edgewise/_shards.py has its layout.
#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "base/environment.h"
#include "base/text.h"
#include "evaluation/data/readers/sample_files.h"
#include "evaluation/data/readers/shard_splits.h"
#include "host/python.h"

namespace edgewise {
namespace {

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
  const auto contents = [file, extents = pack->extents](int64_t index) {
    return file.slice(extents[2 * index], extents[2 * index + 1]);
  };
  std::unique_ptr<Dataset> dataset =
      EW_TRY(open_sample_files(source, shards[0].parent_path(), pack->names, shards, contents));
  if (!pack->labels.empty())
    dataset->ground_truth = EW_TRY(pack->ground_truth(source.classes).within("{}", source.path.string()));
  return dataset;
}

}  // namespace edgewise
