"""Side-by-side timings. Run them all with `python -m benchmarks`."""
