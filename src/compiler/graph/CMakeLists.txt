edgewise_module(graph COLD USES base ops runtime)
