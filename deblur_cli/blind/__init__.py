"""Estimating the blur from the picture alone."""
