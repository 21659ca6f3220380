"""The speed and correctness of accuracy evaluation."""
