#pragma once

#include <optional>

namespace edgewise {

// ssh takes a password only from a terminal or from a program that it starts. Where it has started this one
// for that, this answers its prompt and gives the status to exit with.
std::optional<int> answer_ssh_prompt(const char* prompt);

}  // namespace edgewise
