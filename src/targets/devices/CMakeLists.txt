edgewise_module(devices COLD USES host)
