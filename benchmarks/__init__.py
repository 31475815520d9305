"""Speed, memory and quality of deblur beside its baselines. See docs/benchmarks.md."""
