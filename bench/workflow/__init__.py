"""The stability of a sweep's recommendation."""
