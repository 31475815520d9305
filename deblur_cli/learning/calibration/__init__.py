"""Fitting the scores that decide: blurred or not, the tone, and the best candidate."""
