#include "evaluation/inference/inference.h"

#include <future>
#include <list>

#include "base/cpu.h"
#include "evaluation/inference/capacity.h"
#include "evaluation/inference/progress.h"
#include "host/parallel.h"

namespace edgewise {
namespace {

// What all the devices of one run_inference() share.
struct SharedInference {
  const Target& target;
  std::span<const InferenceJob> variants;
  const InferenceOptions& options;
  Chunks chunks{options.loader};
  InferenceProgress progress{chunks, variants.size(), options.progress};
  std::vector<std::string> identities;  // of the variants: all that their outputs depend on, but the samples
};

// One device's shard of the chunks, for one session.
class DeviceInference {
 public:
  DeviceInference(SharedInference& job, const Device& device, const DeviceSession& session,
                  std::span<const int64_t> shard)
      : job_(job),
        device_(device),
        session_(session),
        shard_(shard),
        pool_(std::max<int>(
            available_cores() / static_cast<int>(job.options.concurrent_runs * job.target.devices().size()),
            1)) {}

  // Fails only where the connection does. A variant's failure is recorded in the job's progress.
  Result<void> run() {
    for (size_t variant = 0; variant < job_.variants.size(); ++variant) {
      for (; has_work(variant); group_.clear()) {
        EW_TRY(load_group());
        EW_TRY(stream());
      }
    }
    return {};
  }

 private:
  struct LoadedVariant {
    size_t variant;
    std::unique_ptr<Engine> engine;  // null after a failure
  };
  struct StartedRun {
    LoadedVariant* loaded;
    Hash part;
    Awaited<runner::Outputs> outputs;
  };
  struct ChunkInFlight {
    int64_t chunk = 0;
    SampleBatch samples;
    std::vector<StartedRun> runs;
  };

  Result<void> record_failure(size_t variant, const Error& error) {
    if (session_.link.is_broken()) return error;
    if (error.is_transient()) device_.notify(error.message() + "; trying again");
    job_.progress.record_failure(variant, error);
    return {};
  }

  bool has_work(size_t variant) const {
    return std::ranges::any_of(shard_, [&](int64_t chunk) { return job_.progress.wants(variant, chunk); });
  }

  // Loads the variants that have work left, as many as fit beside the chunks that are under way.
  Result<void> load_group() {
    DeviceCapacity capacity(session_.lease,
                            3 * job_.chunks.length() * job_.options.loader.input_spec.sample_bytes());
    for (size_t variant = 0; variant < job_.variants.size(); ++variant) {
      const Artifact& artifact = job_.variants[variant].artifact;
      if (!has_work(variant) || !capacity.fits(artifact)) continue;
      Result<std::unique_ptr<Engine>> engine = job_.target.load(artifact, session_);
      if (engine.ok()) {
        capacity.add(artifact, **engine);
        group_.push_back({variant, engine.take()});
      } else if (group_.empty() || session_.link.is_broken()) {  // otherwise it may only lack memory
        EW_TRY(record_failure(variant, engine.error()));
      }
    }
    return {};
  }

  bool wants(const LoadedVariant& loaded, int64_t chunk) const {
    return loaded.engine && job_.progress.wants(loaded.variant, chunk);
  }

  using ChunkIterator = std::span<const int64_t>::iterator;

  ChunkIterator next_wanted(ChunkIterator from) const {
    return std::find_if(from, shard_.end(), [&](int64_t chunk) {
      return std::ranges::any_of(group_, [&](const LoadedVariant& loaded) { return wants(loaded, chunk); });
    });
  }

  std::future<SampleBatch> start_decoding(ChunkIterator chunk) {
    if (chunk == shard_.end()) return {};
    return std::async(std::launch::async, [this, number = *chunk] {
      const std::span<const SampleBatch> decoded = job_.options.decoded;
      return number < std::ssize(decoded) ? decoded[number] : job_.chunks.load(number, pool_);
    });
  }

  Result<void> stream() {
    ChunkInFlight earlier;
    ChunkIterator next = next_wanted(shard_.begin());
    for (std::future<SampleBatch> decoding = start_decoding(next); decoding.valid();) {
      ChunkInFlight sent{*next, decoding.get()};
      decoding = start_decoding(next = next_wanted(next + 1));
      job_.progress.record_skipped(sent.chunk, sent.samples.skipped);
      Result<void> submitted = submit(sent);
      EW_TRY(collect(earlier));  // replies may have come before the connection was lost
      EW_TRY(std::move(submitted));
      earlier = std::move(sent);
    }
    return collect(earlier);
  }

  static std::string identity_of(const Blob& blob, const SampleBatch& samples) {
    std::string text = blob.key.name();
    for (int64_t i = 0; i < samples.size(); ++i)
      text += fmt::format(" {}:{}x{}", samples.indices[i], samples.transforms[i].width,
                          samples.transforms[i].height);
    return text;
  }

  Result<void> submit(ChunkInFlight& sent) {
    const SampleBatch& samples = sent.samples;
    const Blob blob(Blob::Kind::kSamples, samples.bytes);
    const std::string identity = identity_of(blob, samples);
    for (LoadedVariant& loaded : group_) {
      if (!wants(loaded, sent.chunk)) continue;
      const Hash part = Hash::of(bytes_of(job_.identities[loaded.variant] + identity));
      if (samples.size() == 0) job_.options.journal.write(part, {});
      if (samples.size() == 0 || job_.options.journal.had(part)) {
        job_.progress.record_done(loaded.variant, sent.chunk, part, samples.size());
        continue;
      }
      if (sent.runs.empty()) EW_TRY(session_.link.store(blob));
      const runner::Samples stored{blob.key, samples.size(), samples.layout};
      sent.runs.push_back(
          {&loaded, part, loaded.engine->start(stored, samples.bytes, job_.variants[loaded.variant].wanted)});
    }
    return {};
  }

  Result<void> collect(const ChunkInFlight& sent) {
    for (const StartedRun& run : sent.runs) {
      const size_t variant = run.loaded->variant;
      const Result<runner::Outputs> outputs = run.outputs();
      if (outputs.ok()) {
        job_.options.journal.write(run.part, job_.variants[variant].postprocess(sent.samples, *outputs));
        job_.progress.record_done(variant, sent.chunk, run.part);
        session_.progress_counter.advance();
      } else if (std::exchange(run.loaded->engine, nullptr)) {
        EW_TRY(record_failure(variant, outputs.error()));
      }
    }
    return {};
  }

  SharedInference& job_;
  const Device& device_;
  const DeviceSession& session_;
  std::span<const int64_t> shard_;
  ThreadPool pool_;
  std::list<LoadedVariant> group_;
};

// A chunk's device depends only on its number, so a later run finds the chunk in that device's store. Returns
// the devices that can still be reached.
std::vector<std::shared_ptr<Device>> distribute_chunks(SharedInference& job,
                                                       const std::vector<std::shared_ptr<Device>>& devices) {
  std::vector<std::vector<int64_t>> shards(devices.size());
  for (const int64_t chunk : job.progress.chunks_left()) shards[chunk % devices.size()].push_back(chunk);
  std::vector<Result<void>> outcomes(devices.size());
  in_parallel(devices.size(), [&](size_t i) {
    if (shards[i].empty()) return;
    outcomes[i] = devices[i]->with_session(Access::kShared, [&](const DeviceSession& session) {
      return DeviceInference(job, *devices[i], session, shards[i]).run();
    });
  });
  std::vector<std::shared_ptr<Device>> survivors;
  for (size_t i = 0; i < devices.size(); ++i) {
    if (outcomes[i].ok()) survivors.push_back(devices[i]);
  }
  for (size_t i = 0; i < devices.size(); ++i) {
    if (outcomes[i].ok()) continue;
    if (survivors.empty()) {
      job.progress.fail_unfinished(outcomes[i].error().within("device '{}'", devices[i]->name()));
    } else {
      devices[i]->notify(outcomes[i].error().message() + "; the other devices take its share");
    }
  }
  return survivors;
}

void record_done_elsewhere(SharedInference& job) {
  for (int64_t chunk = 0; chunk < job.chunks.count(); ++chunk) {
    for (size_t variant = 0; variant < job.variants.size(); ++variant) {
      const std::optional<ChunkPredictions> done = job.options.cluster_predictions(variant, chunk);
      if (!done) continue;
      const Hash part = Hash::of(done->bytes);
      if (!job.options.journal.had(part)) job.options.journal.write(part, done->bytes);
      job.progress.record_skipped(chunk, done->skipped);
      job.progress.record_done(variant, chunk, part);
    }
  }
}

}  // namespace

Result<void> Predictions::for_each_chunk(const std::function<void(const Bytes& chunk)>& visit) const {
  for (const Hash& part : parts) visit(EW_TRY(journal->read(part)));
  return {};
}

InferenceResults run_inference(const Target& target, std::span<const InferenceJob> variants,
                               const InferenceOptions& options) {
  if (variants.empty()) return {};
  SharedInference job{target, variants, options};
  for (const InferenceJob& variant : variants) {
    job.identities.push_back(fmt::format("{} {} {} {} {} {} {} {} ", variant.artifact.key().name(),
                                         target.device->base_name(), target.device->runner_key().name(),
                                         target.describe(), target.cpu, name_of(target.isa),
                                         options.loader.input_spec.describe(), variant.settings));
  }
  if (options.cluster_predictions) record_done_elsewhere(job);
  for (auto devices = target.devices(); !job.progress.chunks_left().empty();)
    devices = distribute_chunks(job, devices);
  return job.progress.close(options.journal);
}

}  // namespace edgewise
