edgewise_module(sweep USES measure)
