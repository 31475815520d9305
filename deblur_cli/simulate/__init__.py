"""Seeded models of blur and noise, for making test and training pictures."""
