#pragma once

#include "evaluation/tasks/task.h"

namespace edgewise {

TaskDefinition classification_task();

}  // namespace edgewise
