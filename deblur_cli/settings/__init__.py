"""One frozen, validated model for each section of a settings file."""
