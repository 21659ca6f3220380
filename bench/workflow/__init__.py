"""The cost of each interface and command, and the stability of a sweep's recommendation."""
