// Runs a data set through several variants on a device, or on identical boards that share it.
//
// A chunk of samples is sent once, and goes through every variant that fits on the board beside the others.
// While one chunk is being run, the next is decoded and sent. What is finished is kept through a lost link,
// the loss of one of the boards, and the end of this process.
#pragma once

#include "backends/backend.h"
#include "measure/journal.h"
#include "measure/pictures.h"

namespace edgewise {

struct FeedOptions {
  const Dataset& dataset;
  const Preprocess& preprocess;
  Journal& journal;
  Progress progress;
  int64_t feeds = 1;                    // that run at once, and share this machine's cores
  std::span<const PixelBatch> decoded;  // the first chunks, if any are ready
};

// Reduces a chunk's outputs to what is worth keeping. It may depend on them, on the samples' places and on
// their labels, and any thread may call it.
using Digest = std::function<Result<Bytes>(size_t variant, const PixelBatch& pictures,
                                           const std::vector<Tensor>& outputs)>;

struct Fed {
  std::vector<Bytes> digests;  // one for each chunk, in order
  int64_t resumed = 0;         // samples whose digests came from the journal
};

struct Feeding {
  std::vector<Result<Fed>> variants;
  std::vector<SkippedSample> skipped;
};

// The variants have the same input, which is a picture.
Feeding feed(const Target& target, std::span<const Artifact> variants, const FeedOptions& options,
             const Digest& digest);

// One for each target, so that finishing one job discards nothing of another.
std::deque<Journal> journals_for(std::string_view command, const Path& model, const Dataset& dataset,
                                 const Preprocess& preprocess, std::span<const Target> targets);

}  // namespace edgewise
