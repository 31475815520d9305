"""One module for each job from files to files."""
