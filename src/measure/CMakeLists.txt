edgewise_module(measure USES data metrics quant backends)
