#pragma once

#include "runner/messages.h"

namespace edgewise::runner {

// `pulse` is called after every run.
Result<Timings> time_session(Session& session, const Schedule& schedule, const Pulse& pulse);

}  // namespace edgewise::runner
