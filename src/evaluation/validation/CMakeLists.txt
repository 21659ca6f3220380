edgewise_module(validation COLD USES inference)
