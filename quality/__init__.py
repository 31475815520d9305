"""The quality gate: `make quality`. See docs/quality.md."""
