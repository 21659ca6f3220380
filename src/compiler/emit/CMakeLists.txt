edgewise_module(emit COLD USES base graph ops plan)
