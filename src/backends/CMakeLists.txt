edgewise_module(backends USES formats compiler devices)
