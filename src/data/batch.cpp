#include "data/batch.h"

#include <algorithm>
#include <optional>

#include "data/sampling.h"

namespace edgewise {

PixelBatch load_batch(const Dataset& dataset, int64_t first, int64_t count, const Preprocess& preprocess,
                      ThreadPool& pool) {
  count = std::max<int64_t>(std::min(count, dataset.size() - first), 0);
  const int64_t bytes = preprocess.image_bytes();
  PixelBatch batch{bytes, std::vector<uint8_t>(count * bytes)};
  const auto slot = [&](int64_t i) { return std::span(batch.pixels).subspan(i * bytes, bytes); };

  std::vector<uint64_t> hashes(count);
  std::vector<std::optional<Error>> errors(count);
  pool.for_each(count, [&](int64_t i, int /*thread*/) {
    const Result<Image> image = dataset.load(first + i);
    if (!image.ok()) {
      errors[i] = image.error();
      return;
    }
    hashes[i] = content_hash(*image);
    preprocess.apply(*image, slot(i));
  });

  // Close the gaps that unreadable samples left.
  for (int64_t i = 0; i < count; ++i) {
    if (errors[i]) {
      batch.skipped.push_back({first + i, *errors[i]});
      continue;
    }
    if (batch.size() != i) std::copy_n(slot(i).begin(), bytes, slot(batch.size()).begin());
    batch.indices.push_back(first + i);
    batch.hashes.push_back(hashes[i]);
  }
  batch.pixels.resize(batch.size() * bytes);
  return batch;
}

}  // namespace edgewise
