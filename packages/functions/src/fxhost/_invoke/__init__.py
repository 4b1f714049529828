"""The one path of every invocation: bind inputs, call the worker, commit outputs."""
