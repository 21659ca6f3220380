edgewise_module(devices USES runner)
