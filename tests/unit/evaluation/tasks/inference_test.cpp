#include "evaluation/inference/inference.h"

#include "engine/ops/all.h"
#include "engine/plan/plan_file.h"
#include "support/results.h"
#include "support/temporary_folder.h"
#include "targets/backends/backend.h"
#include "targets/devices/address.h"

namespace edgewise {
namespace {

using testing::must;

constexpr int64_t kSide = 2, kImages = 301;

// Gray images whose pixels are all their number, modulo 256.
DatasetPtr numbers() {
  const auto name = [](int64_t index) { return std::to_string(index); };
  const auto load = [](int64_t index) {
    return Sample(Image{kSide, kSide, 1, std::vector<uint8_t>(kSide * kSide, static_cast<uint8_t>(index))});
  };
  return std::make_shared<Dataset>(Dataset{.samples = kImages, .name = name, .load = load});
}

// Adds `term` to a batch of two images.
Artifact adding(float term) {
  const TensorType batch{DType::kFloat32, {2, 1, kSide, kSide}};
  const Tensor constant = Tensor::scalar(term);
  const Plan plan{.tensors = {{batch}, {constant.type(), constant}, {batch}},
                  .steps = {{"add", ops::Binary{}, {0, 1}, {2}}},
                  .inputs = {{"x", 0}},
                  .outputs = {{"y", 2}}};
  return must(open_plan(FileBytes::copy_of(serialize_plan(plan))));
}

TEST(Inference, SendsTheSamplesOnceForTwelveVariants) {
  const testing::TemporaryFolder cache;
  setenv("EDGEWISE_CACHE", cache.path().c_str(), 1);
  const Target target =
      must(Target::probe(must(open_devices("local", {}, {}))[0], reference_backend(), {.threads = 1}));
  std::deque<Artifact> artifacts;
  std::vector<InferenceJob> variants;
  for (int term = 0; term < 12; ++term) {
    const auto check = [term](const SampleBatch& images, const runner::Outputs& outputs) {
      for (int64_t i = 0; i < images.size(); ++i)
        EXPECT_EQ(outputs.tensors[0].values<float>()[i * kSide * kSide], images.indices[i] % 256 + term);
      return Bytes(images.size());
    };
    variants.push_back({artifacts.emplace_back(adding(static_cast<float>(term))), {}, check});
  }
  const DataLoader loader{numbers(), must(image_input_spec(artifacts[0].inputs, {.preset = "raw"}))};
  Journal journal("test");
  const InferenceResults results = run_inference(target, variants, {loader, journal});

  for (const Result<Predictions>& variant : results.variants) {
    int64_t images = 0;
    must(must(variant).for_each_chunk([&](const Bytes& chunk) { images += std::ssize(chunk); }));
    EXPECT_EQ(images, kImages);
  }
  EXPECT_EQ(results.variants.size(), 12);
  EXPECT_EQ(target.device->traffic().sample_bytes, kImages * kSide * kSide);
}

}  // namespace
}  // namespace edgewise
