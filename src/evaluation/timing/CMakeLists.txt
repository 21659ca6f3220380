edgewise_module(timing COLD USES inference)
