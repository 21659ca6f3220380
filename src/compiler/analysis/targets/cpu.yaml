# edgewise's own engine. It needs no list, since each node is imported, compiled and loaded.
# To describe another chip, copy this file, edit it and pass it to --target. docs/inspect.md lists the keys.
# An operator is taken if all the conditions of one of its cases hold. Axes count from 0, in NCHW order.
format: 1
name: cpu
summary: edgewise's CPU engine
others: engine

# To hold a model against a board's memory:
# memory:
#   - {name: RAM, megabytes: 512, bits: 32, activations: yes}
