"""One frozen, validated model for each section of a settings file."""

MAX_MEGAPIXELS = 250
