edgewise_module(backends COLD USES formats compiler devices)
