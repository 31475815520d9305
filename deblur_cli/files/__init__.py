"""The only layer that opens a user's files."""
