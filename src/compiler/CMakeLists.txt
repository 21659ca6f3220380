edgewise_module(compiler COLD USES base graph ops plan)
