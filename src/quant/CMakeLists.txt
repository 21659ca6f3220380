edgewise_module(quant COLD USES base compiler graph ops runtime)
