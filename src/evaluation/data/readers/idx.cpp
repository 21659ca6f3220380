// IDX, the format of MNIST: two zero bytes, an element type, a rank, big-endian 32-bit dimensions, and the
// elements. Images and labels are separate files, often gzipped.
#include <zlib.h>

#include <algorithm>

#include "base/shape.h"
#include "evaluation/data/readers/records.h"
#include "host/wrong_file.h"

namespace edgewise {
namespace {

constexpr int64_t kIdxMaxRank = 4;
constexpr char kIdxUint8 = 0x08, kIdxLastType = 0x0e;
// A gzipped file is unpacked into memory. A plain file is mapped, and may have any size.
constexpr int64_t kIdxMaxUnpackedBytes = int64_t{1} << 30;

constexpr int64_t idx_header_bytes(int64_t rank) { return 4 + 4 * rank; }

bool is_gzip(const FileBytes& file) { return file.text().starts_with("\x1f\x8b"); }

// At most `limit` bytes. zlib reads these files, because libarchive does not verify gzip's checksum.
Result<std::string> gunzip(const Path& path, int64_t limit) {
  constexpr int64_t kStep = 1 << 20;
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) return invalid("cannot be opened for unpacking");
  std::string contents;
  contents.reserve(limit);
  int status = Z_OK;
  while (std::ssize(contents) < limit && !gzeof(file.get()) && status == Z_OK) {
    const int64_t done = std::ssize(contents);
    contents.resize(std::min(done + kStep, limit));
    contents.resize(done + std::max(gzread(file.get(), &contents[done], contents.size() - done), 0));
    gzerror(file.get(), &status);
  }
  if (status == Z_OK) return contents;
  return invalid("the gzip data is {}", status == Z_BUF_ERROR ? "truncated" : "damaged")
      .hint("copy or download it again");
}

// As much of the file's start as the longest header takes.
Result<std::string> read_idx_start(const Path& path, const FileBytes& file) {
  constexpr int64_t kLength = idx_header_bytes(kIdxMaxRank);
  return is_gzip(file) ? gunzip(path, kLength) : std::string(file.text().substr(0, kLength));
}

bool has_idx_signature(std::string_view start) {
  return start.size() >= 4 && start[0] == 0 && start[1] == 0 && start[2] >= kIdxUint8 &&
         start[2] <= kIdxLastType && start[3] >= 1 && start[3] <= kIdxMaxRank;
}

Result<Shape> read_idx_shape(const Path& path, const FileBytes& file) {
  const std::string start = EW_TRY(read_idx_start(path, file));
  if (!has_idx_signature(start))
    return diagnose_wrong_file(file.text()).value_or(invalid("is not an IDX file").hint("check the path"));
  if (start[2] != kIdxUint8) return invalid("holds IDX elements other than bytes").hint("save them as uint8");
  Shape shape(start[3]);
  if (std::ssize(start) < idx_header_bytes(std::ssize(shape))) {
    return invalid("the IDX header is truncated").hint("copy or download it again");
  }
  for (size_t i = 0; i < 4 * shape.size(); ++i)
    shape[i / 4] = shape[i / 4] << 8 | static_cast<uint8_t>(start[4 + i]);
  return shape;
}

// Copies share the elements.
struct IdxArray {
  Shape shape;
  FileBytes file;
  std::shared_ptr<const std::string> unpacked;  // null unless the file is gzipped

  static Result<IdxArray> read(const Path& path, const FileBytes& file) {
    IdxArray array{EW_TRY(read_idx_shape(path, file)), file};
    int64_t expected = 1;
    for (const int64_t dim : array.shape) expected = saturating_multiply(expected, dim);
    if (expected == 0) return invalid("holds no samples").hint("check the path");
    expected = saturating_add(expected, idx_header_bytes(std::ssize(array.shape)));

    if (is_gzip(file)) {
      if (expected > kIdxMaxUnpackedBytes) {
        return invalid("would unpack to {} bytes, past the limit of {}", expected, kIdxMaxUnpackedBytes)
            .hint("unpack it with gunzip first");
      }
      array.unpacked = std::make_shared<std::string>(EW_TRY(gunzip(path, expected + 1)));
    }
    if (const int64_t size = std::ssize(array.contents()); size != expected) {
      return invalid("is {} than its IDX header says ({} bytes for {})",
                     size < expected ? "truncated: shorter" : "longer", expected, format_shape(array.shape))
          .hint("copy or download it again");
    }
    return array;
  }

  std::span<const std::byte> contents() const { return unpacked ? bytes_of(*unpacked) : file.bytes(); }

  void copy(int64_t first, std::span<uint8_t> to) const {
    const std::span<const std::byte> part =
        contents().subspan(idx_header_bytes(std::ssize(shape)) + first, to.size());
    std::memcpy(to.data(), part.data(), to.size());
    if (!unpacked) file.evict_behind(part);
  }
};

Result<IdxArray> read_idx_images(const OpenedSource& source) {
  IdxArray images = EW_TRY(IdxArray::read(source.path, source.file));
  const Shape& shape = images.shape;
  if (shape.size() == 3 || (shape.size() == 4 && (shape[3] == 1 || shape[3] == 3))) return images;
  if (shape.size() == 1) return invalid("holds IDX labels, not images").hint("name the images file");
  return invalid("holds an array of {}, not images", format_shape(shape))
      .hint("save them as count x height x width, with 1 or 3 channels last");
}

Result<std::vector<uint8_t>> read_idx_labels(const Path& path, int64_t images) {
  const FileBytes file = EW_TRY(FileBytes::open(path));
  const IdxArray labels = EW_TRY(IdxArray::read(path, file).within("{}", path.string()));
  if (labels.shape != Shape{images}) {
    return invalid("{}: holds {} values, not a label for each of {} images", path.string(),
                   format_shape(labels.shape), images)
        .hint("name the matching file with --labels");
  }
  std::vector<uint8_t> values(images);
  labels.copy(0, values);
  return values;
}

// t10k-images-idx3-ubyte has t10k-labels-idx1-ubyte beside it, and either may be gzipped. Empty if there is
// none.
Path default_idx_labels(const Path& images) {
  std::string name = (images.extension() == ".gz" ? images.stem() : images.filename()).string();
  const size_t word = name.rfind("images");
  if (word == std::string::npos) return {};
  name.replace(word, 6, "labels");
  for (const char* rank : {"idx3", "idx4"}) {
    if (const size_t at = name.rfind(rank); at != std::string::npos) name.replace(at, 4, "idx1");
  }
  for (const char* ending : {"", ".gz"}) {
    Path labels = images.parent_path() / (name + ending);
    if (is_file(labels)) return labels;
  }
  return {};
}

}  // namespace

bool is_idx(const OpenedSource& source) {
  const Result<std::string> start = read_idx_start(source.path, source.file);
  return !start.ok() || has_idx_signature(*start);
}

Opened open_idx(const OpenedSource& source) {
  const IdxArray images = EW_TRY(read_idx_images(source).within("{}", source.path.string()));
  const DataSource paths{source.path,
                         source.labels.empty() ? default_idx_labels(source.path) : source.labels};
  const auto load = [images](int64_t index) -> Result<Sample> {
    const Shape& shape = images.shape;
    Image image = EW_TRY(Image::blank(shape[1], shape[2], shape.size() == 4 ? shape[3] : 1));
    images.copy(index * std::ssize(image.pixels), image.pixels);
    return Sample(std::move(image));
  };
  auto dataset = std::make_unique<RecordDataset>(paths, "image", images.shape[0], true, load);
  if (!paths.labels.empty() && source.wants_labels) {
    const std::vector<uint8_t> labels =
        EW_TRY(read_idx_labels(paths.labels, dataset->size()).about(source.labels_option));
    dataset->ground_truth = {
        GroundTruth::Kind::kClasses, {labels.begin(), labels.end()}, {}, source.classes.names()};
  }
  return Opened(std::move(dataset));
}

}  // namespace edgewise
