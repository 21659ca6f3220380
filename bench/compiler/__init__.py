"""Quantization quality, and the speed of calibration and compilation."""
