"""The blocks that describe a photograph, whatever file holds them."""
