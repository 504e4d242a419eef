"""Statistics that are built from a batch and merge exactly. They know nothing of smoothing or priors."""
