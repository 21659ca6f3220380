edgewise_module(graph USES base ops runtime)
