"""Numerical building blocks that the engines share."""
