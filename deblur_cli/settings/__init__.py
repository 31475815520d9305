"""One frozen, validated model for each section of a settings file."""

MAX_MEGAPIXELS = 250
# The longest shift, in pixels, that `eval --align` looks for.
DEFAULT_MARGIN = 20
