"""Learning the data-term weights (Pan et al., Algorithm 2)."""
