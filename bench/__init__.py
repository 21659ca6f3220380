"""Benchmarks and comparisons with other tools. The scripts in this folder start them."""
