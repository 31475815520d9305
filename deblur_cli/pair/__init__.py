"""A blurred long exposure and a noisy short one give one sharp picture."""
