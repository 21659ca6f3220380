// Requests for an engine that runs a vendor's program. Such an engine has a folder of its own, where the
// host puts files, runs commands and reads their results. The folder ends with the engine.
#pragma once

#include "runner/messages.h"

namespace edgewise::runner {

using NamedTexts = std::vector<std::pair<std::string, std::string>>;

// A file for each tensor of each inference.
using TensorFiles = std::vector<std::vector<std::string>>;

// Starts an engine with a folder. Unload ends it.
struct Open {
  using Reply = Done;
  int64_t engine = 0;
};

// Gives a stored file a name in the folder, which it keeps through every Stage.
struct Put {
  using Reply = Done;
  int64_t engine = 0;
  std::string name;
  Hash file;
};

// Empties the folder, so that no command's result can pass for the next one's, and writes the next command's
// files.
struct Stage {
  using Reply = Done;
  int64_t engine = 0;
  NamedTexts files;  // names and contents; a name that ends in a slash is a folder
  // Inputs, as their raw elements: those of the samples from `first_inference` on, or else noise.
  std::vector<Port> inputs;
  TensorFiles input_files;
  std::optional<Samples> samples;
  int64_t first_inference = 0;
};

struct Command {
  std::vector<std::string> words;  // no shell reads them
  NamedTexts search_paths;         // each goes before its variable's own value, and ends in the separator
  double max_seconds = 0;
  bool is_valid() const { return !words.empty(); }
};

struct Executed {
  enum class Ending { kOwn, kNeverStarted, kTimedOut };

  Ending ending = Ending::kOwn;
  int status = 0;   // a wait status, or the errno of one that never started
  std::string log;  // stdout and stderr, without the middle of a long log
  double seconds = 0;
  int64_t peak_rss_bytes = 0;
  SensorReading before, after;

  bool is_valid() const { return is_duration(seconds) && is_size(peak_rss_bytes); }
};

inline std::span<const std::string_view> names_of(Executed::Ending /*unused*/) {
  static constexpr std::string_view kNames[] = {"own", "never started", "timed out"};
  return kNames;
}

struct Execute {
  using Reply = Executed;
  int64_t engine = 0;
  Command command;
};

// In Gather and Fetch, a name's last part is an fnmatch pattern, which exactly one file must match.

// Reads outputs that a command left as raw elements, and gives what a Run would have.
struct Gather {
  using Reply = Outputs;
  int64_t engine = 0;
  std::vector<Port> outputs;
  TensorFiles output_files;
  int64_t samples = 1, batch = 1;
  OutputSelection wanted;
  bool is_valid() const {
    return samples >= 1 && is_size(samples) && batch >= 1 && is_size(batch) &&
           std::ssize(output_files) == divide_up(samples, batch);
  }
};

inline constexpr int64_t kMaxFetchedBytes = INT32_MAX;

struct Fetched {
  std::string bytes;
};

struct Fetch {
  using Reply = Fetched;
  int64_t engine = 0;
  std::string name;
  int64_t max_bytes = kMaxFetchedBytes;
};

// What a library in the dynamic runner prints goes to this file, and from there into its failures.
inline constexpr const char* kEngineLog = "engine.log";

// Hands the engine over to the dynamically linked runner, which answers this and all later requests.
struct ExecDynamic {
  using Reply = Done;
  int64_t engine = 0;
  std::vector<std::string> words;
  bool is_valid() const { return !words.empty(); }
};

}  // namespace edgewise::runner
