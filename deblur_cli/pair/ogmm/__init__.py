"""The optical-flow guided Gaussian mixture model of Gu et al."""
