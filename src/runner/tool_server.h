#pragma once

#include <set>

#include "runner/tool_messages.h"

namespace edgewise::runner {

// Answers the requests of tool_messages.h in this process's working folder, which must be a WorkFolder.
class ToolServer {
 public:
  // `store` is the folder of the stored files, or empty if they are in memory.
  ToolServer(Path store, Heartbeat heartbeat) : heartbeat_(std::move(heartbeat)), store_(std::move(store)) {}

  // `file` is the stored file that the request names, if any.
  Result<Done> handle(const Put& request, const Descriptor& file);
  Result<Done> handle(const Stage& request, const Descriptor& file) const;
  Result<Executed> handle(const Execute& request, const Descriptor& file) const;
  static Result<Outputs> handle(const Gather& request, const Descriptor& file);
  static Result<Fetched> handle(const Fetch& request, const Descriptor& file);

 protected:
  Heartbeat heartbeat_;

 private:
  Result<void> empty_folder() const;

  Path store_;
  std::set<std::string> put_files_;
};

}  // namespace edgewise::runner
