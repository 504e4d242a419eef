"""The few fitted shapes that all families reduce to, and their scoring kernels."""
