// A saved calibration: a signature, a version, the statistics, and a checksum of all that. Numbers are
// little-endian, and a list is its length and then its elements.
#include <cstring>

#include "compiler/quant/calibration/calibrator.h"

namespace edgewise {
namespace {

constexpr std::string_view kCalibrationSignature =
    "\x89"
    "EWCAL\r\n";
constexpr int64_t kCalibrationVersion = 1;

struct CalibrationWriter {
  static constexpr bool kReads = false;
  Bytes bytes;

  void raw(const void* data, size_t size) {
    bytes.insert(bytes.end(), static_cast<const std::byte*>(data),
                 static_cast<const std::byte*>(data) + size);
  }
  static int64_t checked_count(int64_t count, size_t /*bytes_each*/) { return count; }
};

// Leaves its outputs unchanged once it has found damage.
struct CalibrationReader {
  static constexpr bool kReads = true;
  std::span<const std::byte> rest;
  bool is_damaged = false;

  void raw(void* data, size_t size) {
    is_damaged = is_damaged || size > rest.size();
    if (is_damaged || size == 0) return;
    std::memcpy(data, rest.data(), size);
    rest = rest.subspan(size);
  }
  int64_t checked_count(int64_t count, size_t bytes_each) {
    is_damaged = is_damaged || count < 0 || count > rest.size() / bytes_each;
    return is_damaged ? 0 : count;
  }
};

// The transfer functions serve both reading and writing.
void transfer_number(auto& stream, auto& number) { stream.raw(&number, sizeof number); }

template <class Stream>
void transfer_size(Stream& stream, auto& list, size_t bytes_each) {
  int64_t count = std::ssize(list);
  transfer_number(stream, count);
  if constexpr (Stream::kReads) list.resize(stream.checked_count(count, bytes_each));
}

void transfer_list(auto& stream, auto& list) {
  transfer_size(stream, list, sizeof list[0]);
  stream.raw(list.data(), list.size() * sizeof list[0]);
}

template <class Stream>
void transfer_triangle(Stream& stream, auto& matrix) {
  int64_t side = matrix.rows;
  transfer_number(stream, side);
  if constexpr (Stream::kReads) {
    side = stream.checked_count(side, 2 * std::clamp<int64_t>(side, 1, INT32_MAX));
    matrix = {side, side};
  }
  for (int64_t row = 0; row < side; ++row) stream.raw(matrix[row], (row + 1) * sizeof(float));
}

template <class Stream>
void transfer_statistics(Stream& stream, auto& statistics) {
  int64_t has_moments = statistics.detail == CalibrationDetail::kMoments;
  transfer_number(stream, has_moments);
  if constexpr (Stream::kReads)
    statistics.detail = has_moments ? CalibrationDetail::kMoments : CalibrationDetail::kRanges;
  transfer_number(stream, statistics.samples);
  transfer_size(stream, statistics.values, sizeof(int64_t));
  for (auto& histogram : statistics.values) {
    transfer_number(stream, histogram.range);
    transfer_list(stream, histogram.bins);
  }
  transfer_size(stream, statistics.layers, sizeof(int64_t));
  for (auto& layer : statistics.layers) {
    for (auto* list :
         {&layer.peaks, &layer.means, &layer.mean_magnitudes, &layer.mean_squares, &layer.moments.means})
      transfer_list(stream, *list);
    transfer_number(stream, layer.moments.patches);
    transfer_size(stream, layer.moments.segments, sizeof(int64_t));
    for (auto& segment : layer.moments.segments) transfer_triangle(stream, segment);
  }
}

}  // namespace

bool Calibrator::is_saved(const Path& path) {
  const Result<FileBytes> file = FileBytes::open(path);
  return file.ok() && file->text().starts_with(kCalibrationSignature);
}

Bytes Calibrator::serialize() const {
  CalibrationWriter writer;
  writer.raw(kCalibrationSignature.data(), kCalibrationSignature.size());
  for (const int64_t number : {kCalibrationVersion, std::ssize(cached_)}) transfer_number(writer, number);
  for (const auto& [key, statistics] : cached_) {
    transfer_number(writer, key);
    transfer_statistics(writer, statistics);
  }
  const Hash checksum = Hash::of(writer.bytes);
  transfer_number(writer, checksum);
  return std::move(writer.bytes);
}

Result<void> Calibrator::learn(std::span<const std::byte> file) {
  CalibrationReader reader{file.subspan(std::min(file.size(), kCalibrationSignature.size()))};
  int64_t version = 0, count = 0;
  for (int64_t* number : {&version, &count}) transfer_number(reader, *number);
  if (!reader.is_damaged && version != kCalibrationVersion)
    return invalid("the calibration file has format {}, and this version reads {}", version,
                   kCalibrationVersion)
        .hint("use a later edgewise, or calibrate again");

  std::map<Hash, Statistics> found;
  Hash key;
  for (; count > 0 && !reader.is_damaged; --count) {
    transfer_number(reader, key);
    transfer_statistics(reader, found[key]);
  }
  transfer_number(reader, key);
  if (reader.is_damaged || !reader.rest.empty() || key != Hash::of(file.first(file.size() - sizeof key)))
    return invalid("the saved calibration is cut short or damaged").hint("copy it again, or calibrate again");
  cached_.merge(found);
  return {};
}

Result<Calibrator> Calibrator::load(const Path& path) {
  Calibrator calibrator({}, CalibrationDetail::kRanges, 1, ignore_progress);
  calibrator.file_ = path;
  EW_TRY(calibrator.learn(EW_TRY(FileBytes::open(path)).bytes()).within("{}", path.string()));
  if (!calibrator.cached_.empty()) calibrator.data_.samples = calibrator.cached_.begin()->second.samples;
  return calibrator;
}

}  // namespace edgewise
