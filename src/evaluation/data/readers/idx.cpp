// IDX, the format of MNIST: two zero bytes, an element type, a rank, big-endian 32-bit dimensions, and the
// elements. Images and labels are separate files, often gzipped.
#include <algorithm>

#include "base/shape.h"
#include "evaluation/data/readers/readers.h"
#include "host/gzip.h"
#include "host/wrong_file.h"

namespace edgewise {
namespace {

constexpr int64_t kIdxMaxRank = 4;
constexpr char kIdxUint8 = 0x08, kIdxLastType = 0x0e;
// A gzipped file is unpacked into memory. A plain one is mapped, and may have any size.
constexpr int64_t kIdxMaxUnpackedBytes = int64_t{1} << 30;

constexpr int64_t idx_header_bytes(int64_t rank) { return 4 + 4 * rank; }

// As much of the file's start as the longest header takes.
Result<std::string> read_idx_start(const FileBytes& file) {
  constexpr int64_t kLength = idx_header_bytes(kIdxMaxRank);
  if (!is_gzip(file.bytes())) return std::string(file.text().substr(0, kLength));
  return std::string(text_of(EW_TRY(gunzip(file.bytes(), kLength))));
}

bool has_idx_signature(std::string_view start) {
  return start.size() >= 4 && start[0] == 0 && start[1] == 0 && start[2] >= kIdxUint8 &&
         start[2] <= kIdxLastType && start[3] >= 1 && start[3] <= kIdxMaxRank;
}

Result<Shape> read_idx_shape(const FileBytes& file) {
  if (auto error = diagnose_wrong_file(file.text())) return *error;
  const std::string start = EW_TRY(read_idx_start(file));
  if (!has_idx_signature(start)) return invalid("is not an IDX file").hint("check the path");
  if (start[2] != kIdxUint8) return invalid("holds IDX elements other than bytes").hint("save them as uint8");
  Shape shape(start[3]);
  if (std::ssize(start) < idx_header_bytes(std::ssize(shape))) {
    return invalid("the IDX header is truncated").hint("copy or download it again");
  }
  for (size_t i = 0; i < 4 * shape.size(); ++i)
    shape[i / 4] = shape[i / 4] << 8 | static_cast<uint8_t>(start[4 + i]);
  return shape;
}

class IdxArray {
 public:
  static Result<IdxArray> read(const FileBytes& file) {
    IdxArray array;
    array.file_ = file;
    array.shape_ = EW_TRY(read_idx_shape(file));
    int64_t expected = 1;
    for (const int64_t dim : array.shape_) expected = saturating_multiply(expected, dim);
    if (expected == 0) return invalid("holds no samples").hint("check the path");
    expected = saturating_add(expected, idx_header_bytes(std::ssize(array.shape_)));

    if (is_gzip(file.bytes())) {
      if (expected > kIdxMaxUnpackedBytes) {
        return invalid("would unpack to {} bytes, past the limit of {}", expected, kIdxMaxUnpackedBytes)
            .hint("unpack it with gunzip first");
      }
      array.unpacked_ = EW_TRY(gunzip(file.bytes(), expected + 1));
    }
    if (const int64_t size = std::ssize(array.contents()); size != expected) {
      return invalid("is {} than its IDX header says ({} bytes for {})",
                     size < expected ? "truncated: shorter" : "longer", expected, format_shape(array.shape_))
          .hint("copy or download it again");
    }
    return array;
  }

  const Shape& shape() const { return shape_; }
  void copy(int64_t first, std::span<uint8_t> to) const {
    const std::span<const std::byte> part =
        contents().subspan(idx_header_bytes(std::ssize(shape_)) + first, to.size());
    std::memcpy(to.data(), part.data(), to.size());
    if (unpacked_.empty()) file_.evict_behind(part);
  }

 private:
  std::span<const std::byte> contents() const { return unpacked_.empty() ? file_.bytes() : unpacked_; }

  FileBytes file_;
  std::vector<std::byte> unpacked_;
  Shape shape_;
};

class IdxDataset final : public Dataset {
 public:
  IdxDataset(DataSource source, IdxArray images) : source_(std::move(source)), images_(std::move(images)) {}

  int64_t size() const override { return images_.shape()[0]; }
  std::string name(int64_t index) const override {
    return fmt::format("{}, image {}", source_.path.string(), index);
  }

  Result<Sample> load(int64_t index) const override {
    const Shape& shape = images_.shape();
    Image image =
        EW_TRY(Image::blank(shape[1], shape[2], shape.size() == 4 ? shape[3] : 1).within("{}", name(index)));
    images_.copy(index * image.pixels.size(), image.pixels);
    return Sample(std::move(image));
  }

  std::vector<Path> files() const override {
    if (source_.labels.empty()) return {source_.path};
    return {source_.path, source_.labels};
  }

 private:
  DataSource source_;
  IdxArray images_;
};

Result<IdxArray> read_idx_images(const FileBytes& file) {
  IdxArray images = EW_TRY(IdxArray::read(file));
  const Shape& shape = images.shape();
  if (shape.size() == 3 || (shape.size() == 4 && (shape[3] == 1 || shape[3] == 3))) return images;
  if (shape.size() == 1) return invalid("holds IDX labels, not images").hint("name the images file");
  return invalid("holds an array of {}, not images", format_shape(shape))
      .hint("save them as count x height x width, with 1 or 3 channels last");
}

Result<std::vector<uint8_t>> read_idx_labels(const Path& path, int64_t images) {
  const FileBytes file = EW_TRY(FileBytes::open(path));
  const IdxArray labels = EW_TRY(IdxArray::read(file).within("{}", path.string()));
  if (labels.shape() != Shape{images}) {
    return invalid("{}: holds {} values, not a label for each of {} images", path.string(),
                   format_shape(labels.shape()), images)
        .hint("name the matching file with --labels");
  }
  std::vector<uint8_t> values(images);
  labels.copy(0, values);
  return values;
}

// t10k-images-idx3-ubyte has t10k-labels-idx1-ubyte beside it, and either may be gzipped. Empty if there is
// none.
Path usual_idx_labels(const Path& images) {
  std::string name = (images.extension() == ".gz" ? images.stem() : images.filename()).string();
  const size_t word = name.rfind("images");
  if (word == std::string::npos) return {};
  name.replace(word, 6, "labels");
  for (const char* rank : {"idx3", "idx4"}) {
    if (const size_t at = name.rfind(rank); at != std::string::npos) name.replace(at, 4, "idx1");
  }
  std::error_code missing;
  for (const char* ending : {"", ".gz"}) {
    Path labels = images.parent_path() / (name + ending);
    if (std::filesystem::is_regular_file(labels, missing)) return labels;
  }
  return {};
}

}  // namespace

bool is_idx(const OpenedSource& source) {
  const Result<std::string> start = read_idx_start(source.file);
  return !start.ok() || has_idx_signature(*start);
}

Opened open_idx(const OpenedSource& source) {
  IdxArray images = EW_TRY(read_idx_images(source.file).within("{}", source.path.string()));
  const DataSource paths{source.path, source.labels.empty() ? usual_idx_labels(source.path) : source.labels};
  auto dataset = std::make_unique<IdxDataset>(paths, std::move(images));
  if (!paths.labels.empty() && source.wants_labels) {
    const std::vector<uint8_t> labels = EW_TRY(read_idx_labels(paths.labels, dataset->size()));
    dataset->truth = {
        GroundTruth::Kind::kClasses, {labels.begin(), labels.end()}, {}, source.classes.names()};
  }
  return Opened(std::move(dataset));
}

}  // namespace edgewise
