#include "evaluation/inference/inference.h"

#include <future>
#include <list>

#include "base/cpu.h"
#include "evaluation/inference/capacity.h"
#include "evaluation/inference/progress.h"
#include "host/parallel.h"

namespace edgewise {
namespace {

// What all the boards of a feed have in common.
struct FeedJob {
  const Target& target;
  std::span<const InferenceJob> variants;
  const InferenceOptions& options;
  Chunks chunks{options.loader};
  InferenceProgress ledger{chunks, variants.size(), options.progress};
  std::vector<std::string> identities;  // of the variants: all that their outputs depend on, but the samples
};

// One board's share of the chunks, for one visit.
class BoardFeed {
 public:
  BoardFeed(FeedJob& job, const Device& board, const DeviceSession& visit, std::span<const int64_t> share)
      : job_(job),
        board_(board),
        visit_(visit),
        share_(share),
        pool_(std::max<int>(
            available_cores() / static_cast<int>(job.options.feeds * job.target.devices().size()), 1)) {}

  // Its errors are those of the link.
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
  struct Member {
    size_t variant;
    std::unique_ptr<Engine> engine;  // null after a failure
  };
  struct StartedRun {
    Member* member;
    Hash part;
    Awaited<runner::Outputs> outputs;
  };
  struct Flight {
    int64_t chunk = 0;
    SampleBatch samples;
    std::vector<StartedRun> runs;
  };

  Result<void> blame(size_t variant, const Error& error) {
    if (visit_.link.is_broken()) return error;
    if (error.is_transient()) board_.notify(error.message() + "; trying again");
    job_.ledger.blame(variant, error);
    return {};
  }

  bool has_work(size_t variant) const {
    return std::ranges::any_of(share_, [&](int64_t chunk) { return job_.ledger.wants(variant, chunk); });
  }

  // Loads the variants that have work left, as many as fit beside the chunks that are under way.
  Result<void> load_group() {
    DeviceCapacity capacity(visit_.lease,
                            3 * job_.chunks.length() * job_.options.loader.input_spec.sample_bytes());
    for (size_t variant = 0; variant < job_.variants.size(); ++variant) {
      const Artifact& artifact = job_.variants[variant].artifact;
      if (!has_work(variant) || !capacity.fits(artifact)) continue;
      Result<std::unique_ptr<Engine>> engine = job_.target.load(artifact, visit_);
      if (engine.ok()) {
        capacity.add(artifact, **engine);
        group_.push_back({variant, engine.take()});
      } else if (group_.empty() || visit_.link.is_broken()) {  // otherwise it may just need the others' room
        EW_TRY(blame(variant, engine.error()));
      }
    }
    return {};
  }

  bool wants(const Member& member, int64_t chunk) const {
    return member.engine && job_.ledger.wants(member.variant, chunk);
  }

  using ChunkIterator = std::span<const int64_t>::iterator;

  ChunkIterator next_wanted(ChunkIterator from) const {
    return std::find_if(from, share_.end(), [&](int64_t chunk) {
      return std::ranges::any_of(group_, [&](const Member& member) { return wants(member, chunk); });
    });
  }

  std::future<SampleBatch> start_decoding(ChunkIterator chunk) {
    if (chunk == share_.end()) return {};
    return std::async(std::launch::async, [this, number = *chunk] {
      const std::span<const SampleBatch> decoded = job_.options.decoded;
      return number < std::ssize(decoded) ? decoded[number] : job_.chunks.load(number, pool_);
    });
  }

  Result<void> stream() {
    Flight earlier;
    ChunkIterator next = next_wanted(share_.begin());
    for (std::future<SampleBatch> decoding = start_decoding(next); decoding.valid();) {
      Flight flight{*next, decoding.get()};
      decoding = start_decoding(next = next_wanted(next + 1));
      job_.ledger.enter_skipped(flight.chunk, flight.samples.skipped);
      Result<void> launched = launch(flight);
      EW_TRY(land(earlier));  // its replies may have come before the link was lost
      EW_TRY(std::move(launched));
      earlier = std::move(flight);
    }
    return land(earlier);
  }

  static std::string identity_of(const Blob& blob, const SampleBatch& samples) {
    std::string text = blob.key.name();
    for (int64_t i = 0; i < samples.size(); ++i)
      text +=
          fmt::format(" {}:{}x{}", samples.indices[i], samples.framings[i].width, samples.framings[i].height);
    return text;
  }

  Result<void> launch(Flight& flight) {
    const SampleBatch& samples = flight.samples;
    const Blob blob(Blob::Kind::kSamples, samples.bytes);
    const std::string identity = identity_of(blob, samples);
    for (Member& member : group_) {
      if (!wants(member, flight.chunk)) continue;
      const Hash part = Hash::of(bytes_of(job_.identities[member.variant] + identity));
      if (samples.size() == 0) job_.options.journal.write(part, {});
      if (samples.size() == 0 || job_.options.journal.had(part)) {
        job_.ledger.enter(member.variant, flight.chunk, part, samples.size());
        continue;
      }
      if (flight.runs.empty()) EW_TRY(visit_.link.store(blob));
      const runner::Samples stored{blob.key, samples.size(), samples.layout};
      flight.runs.push_back(
          {&member, part, member.engine->start(stored, samples.bytes, job_.variants[member.variant].wanted)});
    }
    return {};
  }

  Result<void> land(const Flight& flight) {
    for (const StartedRun& run : flight.runs) {
      const size_t variant = run.member->variant;
      const Result<runner::Outputs> outputs = run.outputs();
      if (outputs.ok()) {
        job_.options.journal.write(run.part, job_.variants[variant].digest(flight.samples, *outputs));
        job_.ledger.enter(variant, flight.chunk, run.part);
        visit_.progress_counter.advance();
      } else if (std::exchange(run.member->engine, nullptr)) {
        EW_TRY(blame(variant, outputs.error()));
      }
    }
    return {};
  }

  FeedJob& job_;
  const Device& board_;
  const DeviceSession& visit_;
  std::span<const int64_t> share_;
  ThreadPool pool_;
  std::list<Member> group_;
};

// A chunk's board depends on its number alone, so a later feed finds it in that board's store. Returns the
// boards that are still there.
std::vector<std::shared_ptr<Device>> deal_chunks(FeedJob& job,
                                                 const std::vector<std::shared_ptr<Device>>& boards) {
  std::vector<std::vector<int64_t>> shares(boards.size());
  for (const int64_t chunk : job.ledger.chunks_left()) shares[chunk % boards.size()].push_back(chunk);
  std::vector<Result<void>> outcomes(boards.size());
  in_parallel(boards.size(), [&](size_t i) {
    if (shares[i].empty()) return;
    outcomes[i] = boards[i]->with_session(Access::kShared, [&](const DeviceSession& visit) {
      return BoardFeed(job, *boards[i], visit, shares[i]).run();
    });
  });
  std::vector<std::shared_ptr<Device>> survivors;
  for (size_t i = 0; i < boards.size(); ++i) {
    if (outcomes[i].ok()) survivors.push_back(boards[i]);
  }
  for (size_t i = 0; i < boards.size(); ++i) {
    if (outcomes[i].ok()) continue;
    if (survivors.empty()) {
      job.ledger.fail_unfinished(outcomes[i].error().within("device '{}'", boards[i]->name()));
    } else {
      boards[i]->notify(outcomes[i].error().message() + "; the other boards take its share");
    }
  }
  return survivors;
}

void enter_those_done_elsewhere(FeedJob& job) {
  for (int64_t chunk = 0; chunk < job.chunks.count(); ++chunk) {
    for (size_t variant = 0; variant < job.variants.size(); ++variant) {
      const std::optional<ChunkPredictions> done = job.options.done_elsewhere(variant, chunk);
      if (!done) continue;
      const Hash part = Hash::of(done->digest);
      if (!job.options.journal.had(part)) job.options.journal.write(part, done->digest);
      job.ledger.enter_skipped(chunk, done->skipped);
      job.ledger.enter(variant, chunk, part);
    }
  }
}

}  // namespace

Result<void> Predictions::for_each_digest(const std::function<void(const Bytes& digest)>& visit) const {
  for (const Hash& part : parts) visit(EW_TRY(journal->read(part)));
  return {};
}

InferenceResults run_inference(const Target& target, std::span<const InferenceJob> variants,
                               const InferenceOptions& options) {
  if (variants.empty()) return {};
  FeedJob job{target, variants, options};
  for (const InferenceJob& variant : variants) {
    job.identities.push_back(fmt::format("{} {} {} {} {} {} {} {} ", variant.artifact.key().name(),
                                         target.device->base_name(), target.device->runner_key().name(),
                                         target.describe(), target.cpu, name_of(target.isa),
                                         options.loader.input_spec.describe(), variant.settings));
  }
  if (options.done_elsewhere) enter_those_done_elsewhere(job);
  for (auto boards = target.devices(); !job.ledger.chunks_left().empty();) boards = deal_chunks(job, boards);
  return job.ledger.close(options.journal);
}

std::deque<Journal> journals_for(std::string_view command, const Path& model, const DataLoader& loader,
                                 std::span<const Target> targets) {
  std::deque<Journal> journals;
  for (const Target& target : targets) {
    journals.emplace_back(fmt::format("{} {} {} {} {} {} {}", command, target.device->base_name(),
                                      target.backend->name, model.string(), loader.dataset->name(0),
                                      loader.dataset->size(), loader.input_spec.describe()));
  }
  return journals;
}

}  // namespace edgewise
