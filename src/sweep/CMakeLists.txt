edgewise_module(sweep COLD USES measure)
