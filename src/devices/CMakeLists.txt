edgewise_module(devices COLD USES runner)
