// The command line, as a front end of option tables.
#pragma once

#include "cli/command.h"

namespace edgewise::cli {

struct Invocation {
  const Command* command = nullptr;  // null if help or the version was asked for
  Action action;
  Settings flags;
  bool json = false;
  std::string help;
};

Result<Invocation> parse_arguments(int argc, char** argv);

}  // namespace edgewise::cli
