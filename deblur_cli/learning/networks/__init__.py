"""Training of the shipped networks. Needs the `train` extra; see docs/networks.md."""
