"""One kernel for the whole frame."""
