edgewise_module(measure COLD USES data metrics quant backends)

if(TARGET measure_test)
  add_dependencies(measure_test edgewise-runner)
endif()
