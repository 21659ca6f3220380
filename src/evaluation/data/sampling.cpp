#include "evaluation/data/sampling.h"

#include <xxhash.h>

#include <algorithm>
#include <optional>
#include <random>
#include <unordered_set>

namespace edgewise {
namespace {

template <class T>
std::vector<T> picked(const std::vector<T>& all, std::span<const int64_t> indices) {
  std::vector<T> some;
  for (size_t i = 0; i < indices.size() && !all.empty(); ++i) some.push_back(all[indices[i]]);
  return some;
}

// The hashes of the readable samples. `report` is told how many samples are done.
std::vector<uint64_t> hash_samples(const Dataset& dataset, ThreadPool& pool,
                                   const std::function<void(int64_t)>& report) {
  constexpr int64_t kSamplesPerReport = 256;
  std::vector<uint64_t> hashes;
  for (int64_t first = 0; first < dataset.size(); first += kSamplesPerReport) {
    std::vector<std::optional<uint64_t>> part(std::min(kSamplesPerReport, dataset.size() - first));
    pool.for_each(std::ssize(part), [&](int64_t i, int /*thread*/) {
      const Result<Sample> sample = dataset.load(first + i);
      if (sample.ok()) part[i] = content_hash(*sample);
    });
    for (const auto& hash : part) {
      if (hash) hashes.push_back(*hash);
    }
    report(first + std::ssize(part));
  }
  return hashes;
}

std::vector<int32_t> strata_of(const GroundTruth& ground_truth) {
  if (ground_truth.kind == GroundTruth::Kind::kClasses) return ground_truth.labels;
  std::vector<int64_t> counts(ground_truth.category_ids.size());
  for (const AnnotatedImage& image : ground_truth.images) {
    for (const Object& object : image.objects) ++counts[object.category];
  }
  std::vector<int32_t> strata;
  for (const AnnotatedImage& image : ground_truth.images) {
    const auto rarest =
        std::ranges::min_element(image.objects, {}, [&](const Object& o) { return counts[o.category]; });
    strata.push_back(rarest == image.objects.end() ? -1 : rarest->category);
  }
  return strata;
}

}  // namespace

DatasetPtr subset(const DatasetPtr& whole, const std::vector<int64_t>& indices) {
  assert(!indices.empty());
  Dataset part = *whole;
  part.samples = std::ssize(indices);
  part.name = [whole, indices](int64_t index) { return whole->name(indices[index]); };
  part.load = [whole, indices](int64_t index) { return whole->load(indices[index]); };
  part.stored_hash = [whole, indices](int64_t index) { return whole->stored_hash(indices[index]); };
  part.ground_truth.labels = picked(whole->ground_truth.labels, indices);
  part.ground_truth.images = picked(whole->ground_truth.images, indices);
  return std::make_shared<const Dataset>(std::move(part));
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

// Systematic sampling: the classes stand in a row in a random order, each shuffled, and samples are taken
// from that row at even steps.
std::vector<int64_t> stratified_indices(const Dataset& dataset, int64_t count, uint64_t seed) {
  const int64_t size = dataset.size();
  if (!dataset.labelled() || count >= size) return sample_indices(size, count, seed);
  std::mt19937_64 random(seed);
  std::vector<std::tuple<uint64_t, uint64_t, int64_t>> row;
  for (const int32_t stratum : strata_of(dataset.ground_truth))
    row.emplace_back(XXH3_64bits_withSeed(&stratum, sizeof stratum, seed), random(), std::ssize(row));
  std::ranges::sort(row);
  const auto start = static_cast<int64_t>(random() % static_cast<uint64_t>(size));
  std::vector<int64_t> taken(count);
  for (int64_t i = 0; i < count; ++i) taken[i] = std::get<2>(row[(start + i * size) / count]);
  std::ranges::sort(taken);
  return taken;
}

DatasetPtr at_most(const DatasetPtr& dataset, int64_t count, uint64_t seed) {
  return count < dataset->size() ? subset(dataset, stratified_indices(*dataset, count, seed)) : dataset;
}

std::vector<int64_t> other_indices(int64_t size, std::span<const int64_t> taken) {
  std::vector<int64_t> others;
  for (int64_t index = 0; index < size; ++index) {
    if (!std::binary_search(taken.begin(), taken.end(), index)) others.push_back(index);
  }
  return others;
}

uint64_t content_hash(const Sample& sample) {
  if (const auto* elements = std::get_if<Bytes>(&sample))
    return XXH3_64bits(elements->data(), elements->size());
  const auto& image = std::get<Image>(sample);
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
