"""Kernels and saved blurs."""
