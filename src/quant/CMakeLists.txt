edgewise_module(quant USES base compiler graph ops runtime)
