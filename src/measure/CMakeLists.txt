edgewise_module(measure COLD USES data metrics quant backends)
