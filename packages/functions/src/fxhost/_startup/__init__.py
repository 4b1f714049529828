"""Wiring the parts together at the start of a test run, of a host, and of a worker process."""
