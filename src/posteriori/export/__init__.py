"""Ways out of Python: a model as a file or as SQL."""
