edgewise_module(compiler USES base graph ops plan)
