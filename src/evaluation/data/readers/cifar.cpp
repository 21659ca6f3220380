// CIFAR's binary batches: records of label bytes and then 32x32 planes of red, green and blue. There is no
// header, so a file is known by its length and by its label bytes being in range.
#include <algorithm>

#include "evaluation/data/readers/readers.h"
#include "host/text_file.h"

namespace edgewise {
namespace {

constexpr int64_t kCifarSide = 32;
constexpr int64_t kCifarPlane = kCifarSide * kCifarSide;

struct CifarLayout {
  std::string_view name;
  int64_t label_bytes;  // the last one is the class; CIFAR-100 puts a coarse class before it
  int classes[2];

  int64_t record_bytes() const { return label_bytes + 3 * kCifarPlane; }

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

class CifarDataset final : public Dataset {
 public:
  CifarDataset(const OpenedSource& source, const CifarLayout& layout)
      : path_(source.path), file_(source.file), layout_(layout) {
    truth.kind = GroundTruth::Kind::kClasses;
    for (int64_t index = 0; index < records(); ++index) truth.labels.push_back(planes(index)[-1]);
    file_.evict(file_.bytes());
  }

  int64_t size() const override { return records(); }
  std::string name(int64_t index) const override {
    return fmt::format("{}, record {}", path_.string(), index);
  }
  std::vector<Path> files() const override { return {path_}; }

  Result<Sample> load(int64_t index) const override {
    Image image = EW_TRY(Image::blank(kCifarSide, kCifarSide, 3));
    const uint8_t* from = planes(index);
    for (int64_t i = 0; i < kCifarPlane; ++i) {
      for (int64_t c = 0; c < 3; ++c) image.pixels[3 * i + c] = from[c * kCifarPlane + i];
    }
    file_.evict_behind(file_.bytes().subspan(index * layout_.record_bytes(), layout_.record_bytes()));
    return Sample(std::move(image));
  }

 private:
  int64_t records() const { return std::ssize(file_.bytes()) / layout_.record_bytes(); }
  const uint8_t* planes(int64_t index) const {
    return reinterpret_cast<const uint8_t*>(
        &file_.bytes()[index * layout_.record_bytes() + layout_.label_bytes]);
  }

  Path path_;
  FileBytes file_;
  CifarLayout layout_;
};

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
  auto dataset = std::make_unique<CifarDataset>(source, layout);
  dataset->truth.names = source.classes.names();
  return Opened(std::move(dataset));
}

}  // namespace edgewise
