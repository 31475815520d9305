"""The default pair method: learned alignment and merging."""
