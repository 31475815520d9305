"""A field of local kernels, and the moving subject."""
