edgewise_module(ops USES base)
