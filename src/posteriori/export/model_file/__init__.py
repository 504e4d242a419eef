"""Model files: a zip of JSON and ``.npy`` arrays. Opening one runs no code."""
