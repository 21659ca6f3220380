// Runs an external program, such as a vendor's tool.
#pragma once

#include "runner/tool_messages.h"

namespace edgewise::runner {

// Waits for the program, calling `heartbeat` meanwhile. Its children end with it, or with this process.
Result<Executed> execute(const Command& command, const Heartbeat& heartbeat);

// Calls exec. Returns errno if that fails.
int replace_process(std::vector<std::string> words);

// Expands a leading "~" to the home folder.
std::string from_home(const std::string& path);

}  // namespace edgewise::runner
