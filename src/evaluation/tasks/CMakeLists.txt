edgewise_module(tasks USES inference)
if(TARGET tasks_test)
  add_dependencies(tasks_test edgewise-runner)
endif()
