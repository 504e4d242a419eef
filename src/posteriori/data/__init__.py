"""Sources of rows, and every check and message about input. Knows nothing of models."""
