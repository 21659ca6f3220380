"""What several benchmarks share: the zoo, the output checks, and the edgewise command."""
