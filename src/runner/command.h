// Runs someone else's program.
#pragma once

#include "runner/tool_messages.h"

namespace edgewise::runner {

// It waits, and calls `heartbeat` meanwhile. All that the program starts ends with it, or with this process.
Result<Executed> execute(const Command& command, const Heartbeat& heartbeat);

// Replaces this process. Returns the errno where it cannot.
int replace_process(std::vector<std::string> words);

// With the home folder in place of a leading "~".
std::string from_home(const std::string& path);

}  // namespace edgewise::runner
