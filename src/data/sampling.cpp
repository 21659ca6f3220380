#include "data/sampling.h"

#include <xxhash.h>

#include <algorithm>
#include <optional>
#include <random>
#include <unordered_set>

namespace edgewise {
namespace {

class Subset final : public Dataset {
 public:
  Subset(DatasetPtr whole, std::vector<int64_t> indices)
      : whole_(std::move(whole)), indices_(std::move(indices)) {}

  int64_t size() const override { return std::ssize(indices_); }
  bool labelled() const override { return whole_->labelled(); }
  int64_t label(int64_t index) const override { return whole_->label(indices_[index]); }
  std::string name(int64_t index) const override { return whole_->name(indices_[index]); }
  Result<Image> load(int64_t index) const override { return whole_->load(indices_[index]); }
  std::vector<Path> files() const override { return whole_->files(); }

 private:
  DatasetPtr whole_;
  std::vector<int64_t> indices_;
};

// The hashes of the readable samples. `report` is told how many samples are done.
std::vector<uint64_t> hash_samples(const Dataset& dataset, ThreadPool& pool,
                                   const std::function<void(int64_t)>& report) {
  constexpr int64_t kSamplesPerReport = 256;
  std::vector<uint64_t> hashes;
  for (int64_t first = 0; first < dataset.size(); first += kSamplesPerReport) {
    std::vector<std::optional<uint64_t>> part(std::min(kSamplesPerReport, dataset.size() - first));
    pool.for_each(std::ssize(part), [&](int64_t i, int /*thread*/) {
      const Result<Image> image = dataset.load(first + i);
      if (image.ok()) part[i] = content_hash(*image);
    });
    for (const auto& hash : part) {
      if (hash) hashes.push_back(*hash);
    }
    report(first + std::ssize(part));
  }
  return hashes;
}

}  // namespace

DatasetPtr subset(DatasetPtr dataset, std::vector<int64_t> indices) {
  assert(!indices.empty());
  return std::make_shared<Subset>(std::move(dataset), std::move(indices));
}

// Selection sampling: each index is taken with the chance (still wanted) / (still to come). The standard
// fixes the generator's output but not that of its distributions, hence the remainder; its bias is below size
// / 2^64.
std::vector<int64_t> sample_indices(int64_t size, int64_t count, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<int64_t> taken;
  for (int64_t index = 0; index < size && std::ssize(taken) < count; ++index) {
    const auto draw = static_cast<int64_t>(random() % static_cast<uint64_t>(size - index));
    if (draw < count - std::ssize(taken)) taken.push_back(index);
  }
  return taken;
}

std::vector<int64_t> other_indices(int64_t size, std::span<const int64_t> taken) {
  std::vector<int64_t> others;
  for (int64_t index = 0; index < size; ++index) {
    if (!std::binary_search(taken.begin(), taken.end(), index)) others.push_back(index);
  }
  return others;
}

uint64_t content_hash(const Image& image) {
  const uint64_t size = image.height << 32 | image.width;
  return XXH3_64bits_withSeed(image.pixels.data(), image.pixels.size(), size);
}

int64_t count_overlap(const Dataset& calibration, const Dataset& scored, ThreadPool& pool,
                      const Progress& progress) {
  const auto report = [&](int64_t done) {
    progress("comparing calibration and scored samples", done, calibration.size() + scored.size());
  };
  const std::vector<uint64_t> used = hash_samples(calibration, pool, report);
  const std::unordered_set<uint64_t> known(used.begin(), used.end());
  const std::vector<uint64_t> hashes =
      hash_samples(scored, pool, [&](int64_t done) { report(calibration.size() + done); });
  return std::count_if(hashes.begin(), hashes.end(), [&](uint64_t hash) { return known.contains(hash); });
}

}  // namespace edgewise
