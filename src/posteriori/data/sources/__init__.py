"""Every kind of input as a source of batches: frames, arrays, sparse matrices, streams and Dask."""
