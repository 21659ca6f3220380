// CIFAR's binary batches: records of label bytes and then 32x32 planes of red, green and blue. There is no
// header, so a file is known by its length and by its label bytes being in range.
#include <algorithm>

#include "evaluation/data/readers/readers.h"
#include "host/text_file.h"

namespace edgewise {
namespace {

constexpr int64_t kCifarSide = 32;
constexpr int64_t kCifarPixelBytes = 3 * kCifarSide * kCifarSide;

struct CifarLayout {
  std::string_view name;
  int64_t label_bytes;  // the last byte is the class; CIFAR-100 puts a coarse class before it
  int classes[2];

  int64_t record_bytes() const { return label_bytes + kCifarPixelBytes; }

  // How many whole records at the start of the file have their labels in range, up to `limit`.
  int64_t plausible_records(std::span<const std::byte> file, int64_t limit) const {
    limit = std::min(limit, std::ssize(file) / record_bytes());
    for (int64_t record = 0; record < limit; ++record) {
      for (int64_t i = 0; i < label_bytes; ++i) {
        if (static_cast<int>(file[record * record_bytes() + i]) >= classes[i]) return record;
      }
    }
    return limit;
  }

  bool starts(std::span<const std::byte> file) const {
    const int64_t sample = std::min<int64_t>(std::ssize(file) / record_bytes(), 16);
    return sample > 0 && plausible_records(file, sample) == sample;
  }

  Result<void> check(std::span<const std::byte> file) const {
    const int64_t records = std::ssize(file) / record_bytes();
    if (std::ssize(file) % record_bytes() != 0) {
      return invalid("looks like a truncated {} batch: {} bytes are not whole records of {}", name,
                     file.size(), record_bytes())
          .hint("copy or download it again");
    }
    if (const int64_t good = plausible_records(file, records); good < records) {
      return invalid("record {} has a label that {} lacks", good, name).hint("copy or download it again");
    }
    return {};
  }
};

constexpr CifarLayout kCifar10{"CIFAR-10", 1, {10}};
constexpr CifarLayout kCifar100{"CIFAR-100", 2, {20, 100}};

Result<CifarLayout> find_cifar_layout(std::span<const std::byte> file) {
  const Result<void> as_10 = kCifar10.check(file), as_100 = kCifar100.check(file);
  if (as_10.ok() && as_100.ok()) {
    return invalid("reads as both CIFAR-10 and CIFAR-100")
        .hint("add or remove one record to tell them apart");
  }
  if (as_10.ok()) return kCifar10;
  if (as_100.ok()) return kCifar100;
  return kCifar10.starts(file) ? as_10.error() : as_100.error();
}

}  // namespace

bool is_cifar(const OpenedSource& source) {
  const auto file = source.file.bytes();
  if (!kCifar10.starts(file) && !kCifar100.starts(file)) return false;
  // Text that opens with a tab or a blank line would pass for a truncated batch, and so would
  // tensors that start with zeros.
  return find_cifar_layout(file).ok() || (!is_text_file(text_of(file)) && !could_be_raw(source));
}

Opened open_cifar(const OpenedSource& source) {
  const CifarLayout layout =
      EW_TRY(find_cifar_layout(source.file.bytes()).within("{}", source.path.string()));
  const int64_t stride = layout.record_bytes(), count = std::ssize(source.file.bytes()) / stride;
  Dataset dataset =
      ArrayRows::of_bytes(source.file, count, {{kCifarSide, kCifarSide, 3, true}}).dataset(source, "record");
  dataset.ground_truth = {.kind = GroundTruth::Kind::kClasses, .names = source.classes.names()};
  for (int64_t i = 0; i < count; ++i)
    dataset.ground_truth.labels.push_back(
        static_cast<int32_t>(source.file.bytes()[i * stride + layout.label_bytes - 1]));
  source.file.evict(source.file.bytes());
  return dataset;
}

}  // namespace edgewise
