edgewise_module(metrics USES base)
