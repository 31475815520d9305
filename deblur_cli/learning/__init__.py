"""Training the data-term weights and the networks."""
