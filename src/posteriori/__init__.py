"""Fast, exactly explained generative classifiers."""
