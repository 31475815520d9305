"""Settings, weights, checkpoints and lists."""
