edgewise_module(metrics USES data)
