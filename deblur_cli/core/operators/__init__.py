"""Blur operators on a working grid, each with its exact adjoint."""
