edgewise_module(inference COLD USES metrics quant backends)
