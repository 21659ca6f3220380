// A saved calibration: a signature, a version, the statistics, the decisions, and a checksum of all that.
// Numbers are little-endian, and a list is its length and then its elements.
#include "base/serializer.h"
#include "compiler/quant/calibration/calibrator.h"

namespace edgewise {
namespace {

constexpr std::string_view kCalibrationSignature =
    "\x89"
    "EWCAL\r\n";
constexpr int64_t kCalibrationVersion = 2;
constexpr size_t kCalibrationHeaderBytes = kCalibrationSignature.size() + sizeof kCalibrationVersion;

}  // namespace

static void serialize(Serializer& visit, CalibrationDetail& detail) {
  int64_t has_moments = detail == CalibrationDetail::kMoments;
  visit(has_moments);
  detail = has_moments ? CalibrationDetail::kMoments : CalibrationDetail::kRanges;
}

static void serialize(Serializer& visit, Histogram& histogram) {
  visit(histogram.range);
  visit.transfer_raw(histogram.bins);
}

// Only the lower triangle of the square matrix is stored.
static void serialize(Serializer& visit, Matrix& matrix) {
  int64_t side = matrix.rows;
  visit(side);
  if (visit.is_reading()) {
    if (!visit.has_bytes(side < 0 || side > INT32_MAX ? UINT64_MAX : 2 * side * side)) return;
    matrix = {side, side};
  }
  for (int64_t row = 0; row < side; ++row)
    visit.transfer_bytes(std::as_writable_bytes(std::span(matrix[row], row + 1)));
}

namespace {

// Version 1 has no ranges for each channel, and no decisions.
struct StatisticsV1 {
  CalibrationDetail detail;
  int64_t samples;
  std::vector<Histogram> values;
  std::vector<LayerStatistics> layers;
};

struct CalibrationContents {
  std::vector<std::pair<Hash, Statistics>> statistics;
  std::vector<std::pair<Hash, Calibrator::Decision>> decisions;
};

Result<CalibrationContents> decode_contents(std::span<const std::byte> bytes, int64_t version) {
  if (version == kCalibrationVersion) return Serializer::decode<CalibrationContents>(bytes);
  CalibrationContents contents;
  using Entries = std::vector<std::pair<Hash, StatisticsV1>>;
  Entries entries = EW_TRY(Serializer::decode<Entries>(bytes));
  for (auto& [key, old] : entries) {
    std::vector<ChannelRanges> unknown(old.values.size());
    contents.statistics.emplace_back(key, Statistics{old.detail, old.samples, std::move(old.values),
                                                     std::move(old.layers), std::move(unknown)});
  }
  return contents;
}

}  // namespace

bool Calibrator::is_saved(const Path& path) {
  const Result<FileBytes> file = FileBytes::open(path);
  return file.ok() && file->text().starts_with(kCalibrationSignature);
}

Bytes Calibrator::serialize() {
  Bytes file(bytes_of(kCalibrationSignature).begin(), bytes_of(kCalibrationSignature).end());
  const auto append = [&](const Bytes& part) { file.insert(file.end(), part.begin(), part.end()); };
  append(Serializer::encode(std::pair(kCalibrationVersion, std::ssize(cached_))));
  for (auto& [key, statistics] : cached_)
    append(Serializer::encode(std::pair<Hash, Statistics&>(key, statistics)));
  append(Serializer::encode(std::vector<std::pair<Hash, Decision>>(decisions_.begin(), decisions_.end())));
  append(Serializer::encode(Hash::of(file)));
  return file;
}

Result<void> Calibrator::load_statistics(std::span<const std::byte> file) {
  const Error damaged =
      invalid("the saved calibration is cut short or damaged").hint("copy it again, or calibrate again");
  if (file.size() < kCalibrationHeaderBytes + sizeof(Hash)) return damaged;
  const int64_t version =
      *Serializer::decode<int64_t>(file.first(kCalibrationHeaderBytes).last(sizeof(int64_t)));
  if (version < 1 || version > kCalibrationVersion)
    return invalid("the calibration file has format {}, and this version reads up to {}", version,
                   kCalibrationVersion)
        .hint("use a later edgewise, or calibrate again");
  const std::span<const std::byte> checked = file.first(file.size() - sizeof(Hash));
  if (*Serializer::decode<Hash>(file.last(sizeof(Hash))) != Hash::of(checked)) return damaged;
  Result<CalibrationContents> decoded = decode_contents(checked.subspan(kCalibrationHeaderBytes), version);
  if (!decoded.ok()) return damaged;
  CalibrationContents contents = decoded.take();
  for (auto& entry : contents.statistics) cached_.insert(std::move(entry));
  decisions_.insert(contents.decisions.begin(), contents.decisions.end());
  return {};
}

Result<Calibrator> Calibrator::load(const Path& path) {
  Calibrator calibrator({}, CalibrationDetail::kRanges, 1, ignore_progress);
  calibrator.file_ = path;
  EW_TRY(calibrator.load_statistics(EW_TRY(FileBytes::open(path)).bytes()).within("{}", path.string()));
  if (!calibrator.cached_.empty()) calibrator.data_.samples = calibrator.cached_.begin()->second.samples;
  return calibrator;
}

}  // namespace edgewise
