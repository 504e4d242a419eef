"""What every layer stands on: errors, limits, threads, compiled kernels and safe writes."""
