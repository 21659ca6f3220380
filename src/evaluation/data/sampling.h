// Seeded subsets of a dataset, and the overlap between calibration and evaluation samples.
#pragma once

#include <span>
#include <vector>

#include "base/progress.h"
#include "base/thread_pool.h"
#include "evaluation/data/dataset.h"

namespace edgewise {

// A view of the samples at `indices`, in that order. `indices` must not be empty.
DatasetPtr subset(const DatasetPtr& whole, const std::vector<int64_t>& indices);

// min(count, size) different indices below `size`, ascending. They are the same on every platform.
std::vector<int64_t> sample_indices(int64_t size, int64_t count, uint64_t seed = 0);

// Stratified sampling: each class has its share of the indices, to within one. An image with boxes counts for
// the rarest category in it.
std::vector<int64_t> stratified_indices(const Dataset& dataset, int64_t count, uint64_t seed = 0);

// A stratified subset of `count` samples, or the whole dataset if it is no larger.
DatasetPtr at_most(const DatasetPtr& dataset, int64_t count, uint64_t seed = 0);

// The indices below `size` that are not among the ascending `taken`.
std::vector<int64_t> other_indices(int64_t size, std::span<const int64_t> taken);

// A hash of the elements, or of the size and the decoded pixels, so a copy has the same hash under any path.
uint64_t content_hash(const Sample& sample);

// How many samples of `scored` have the pixels of some sample of `calibration`. Both datasets are decoded.
// Unreadable samples match nothing.
int64_t count_overlap(const Dataset& calibration, const Dataset& scored, ThreadPool& pool,
                      const Progress& progress = ignore_progress);

}  // namespace edgewise
