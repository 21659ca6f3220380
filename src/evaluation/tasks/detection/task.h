#pragma once

#include "evaluation/tasks/task.h"

namespace edgewise {

TaskDefinition detection_task();

}  // namespace edgewise
