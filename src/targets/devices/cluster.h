// cluster://DEVICE: a device of one of a Ray cluster's nodes. That node has the resource `edgewise:DEVICE`,
// and knows the device by that name or address. The Python package carries the runner's stream to a relay
// there.
#pragma once

#include "base/error.h"

namespace edgewise {

// The relay is this program, with this word and the device as its arguments.
inline constexpr std::string_view kRelayWord = "--relay";

// Starts the device's runner, describes it on stdout, and then joins it to stdin and stdout until it ends.
Result<void> relay_runner(const std::string& device);

}  // namespace edgewise
