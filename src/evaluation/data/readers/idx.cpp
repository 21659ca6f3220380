// IDX, the format of MNIST: two zero bytes, an element type, a rank, big-endian 32-bit dimensions, and the
// elements. Images and labels are separate files, often gzipped.
#include <zlib.h>

#include <algorithm>

#include "base/shape.h"
#include "evaluation/data/readers/readers.h"
#include "host/wrong_file.h"

namespace edgewise {
namespace {

constexpr int64_t kIdxMaxRank = 4;
constexpr char kIdxUint8 = 0x08, kIdxLastType = 0x0e;
// A plain file is mapped, and may have any size.
constexpr int64_t kIdxMaxUnpackedBytes = int64_t{1} << 30;

constexpr int64_t idx_header_bytes(int64_t rank) { return 4 + 4 * rank; }

bool is_gzip(const FileBytes& file) { return file.text().starts_with("\x1f\x8b"); }

// The first `limit` bytes of a gzipped file, or all of a plain one. zlib reads these files, because
// libarchive does not verify gzip's checksum.
Result<FileBytes> idx_contents(const Path& path, const FileBytes& stored, int64_t limit) {
  if (!is_gzip(stored)) return stored;
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) return invalid("cannot be opened for unpacking");
  // In memory, so that a full disk cannot stop it. It grows with the data, since a header may lie.
  constexpr int64_t kBlockBytes = 1 << 20;
  Bytes contents;
  for (int count = 1; count > 0 && std::ssize(contents) < limit;) {
    const int64_t done = std::ssize(contents);
    contents.resize(std::min(done + kBlockBytes, limit));
    count = gzread(file.get(), &contents[done], contents.size() - done);
    contents.resize(done + std::max(count, 0));
  }

  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status == Z_OK) return FileBytes::copy_of(contents);
  return invalid("the gzip data is {}", status == Z_BUF_ERROR ? "truncated" : "damaged")
      .hint("copy or download it again");
}

bool has_idx_signature(std::string_view start) {
  return start.size() >= 4 && start[0] == 0 && start[1] == 0 && start[2] >= kIdxUint8 &&
         start[2] <= kIdxLastType && start[3] >= 1 && start[3] <= kIdxMaxRank;
}

Result<Shape> read_idx_shape(const Path& path, const FileBytes& file) {
  const FileBytes header = EW_TRY(idx_contents(path, file, idx_header_bytes(kIdxMaxRank)));
  const std::string_view start = header.text();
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

Result<NpyArray> read_idx(const Path& path, const FileBytes& file) {
  const TensorType type{DType::kUint8, EW_TRY(read_idx_shape(path, file))};
  if (type.elements() == 0) return invalid("holds no samples").hint("check the path");
  const int64_t header = idx_header_bytes(type.rank()), expected = saturating_add(type.elements(), header);
  if (is_gzip(file) && expected > kIdxMaxUnpackedBytes) {
    return invalid("would unpack to {} bytes, past the limit of {}", expected, kIdxMaxUnpackedBytes)
        .hint("unpack it with gunzip first");
  }
  const FileBytes contents = EW_TRY(idx_contents(path, file, saturating_add(expected, 1)));
  if (const int64_t size = std::ssize(contents.bytes()); size != expected) {
    return invalid("is {} than its IDX header says ({} bytes for {})",
                   size < expected ? "truncated: shorter" : "longer", expected, format_shape(type.shape))
        .hint("copy or download it again");
  }
  return NpyArray{type, contents, contents.bytes().subspan(header)};
}

Result<ArrayRows> read_idx_images(const OpenedSource& source) {
  const NpyArray images = EW_TRY(read_idx(source.path, source.file));
  const Shape& shape = images.type.shape;
  if (shape.size() == 3 || (shape.size() == 4 && (shape[3] == 1 || shape[3] == 3)))
    return ArrayRows{{images}, shape[0], {{shape[1], shape[2], shape.size() == 4 ? shape[3] : 1}}};
  if (shape.size() == 1) return invalid("holds IDX labels, not images").hint("name the images file");
  return invalid("holds an array of {}, not images", format_shape(shape))
      .hint("save them as count x height x width, with 1 or 3 channels last");
}

Result<std::vector<int32_t>> read_idx_labels(const Path& path, int64_t images) {
  const FileBytes file = EW_TRY(FileBytes::open(path));
  const NpyArray labels = EW_TRY(read_idx(path, file).within("{}", path.string()));
  if (labels.type.shape == Shape{images}) return labels.part(0, images).to_vector<int32_t>();
  return invalid("{}: holds {} values, not a label for each of {} images", path.string(),
                 format_shape(labels.type.shape), images)
      .hint("name the matching file with --labels");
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
  const Result<FileBytes> start = idx_contents(source.path, source.file, idx_header_bytes(kIdxMaxRank));
  return !start.ok() || has_idx_signature(start->text());
}

Opened open_idx(const OpenedSource& source) {
  const ArrayRows images = EW_TRY(read_idx_images(source).within("{}", source.path.string()));
  const Path labels = source.labels.empty() ? default_idx_labels(source.path) : source.labels;
  Dataset dataset = images.dataset({source.path, labels}, "image");
  if (labels.empty() || !source.wants_labels) return dataset;
  dataset.ground_truth = {.kind = GroundTruth::Kind::kClasses, .names = source.classes.names()};
  dataset.ground_truth.labels = EW_TRY(read_idx_labels(labels, images.size).about(source.labels_option));
  return dataset;
}

}  // namespace edgewise
