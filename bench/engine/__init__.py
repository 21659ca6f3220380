"""The speed and correctness of the inference engine."""
