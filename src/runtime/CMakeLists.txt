edgewise_module(runtime USES base ops kernels plan)
