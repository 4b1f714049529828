"""Test Azure Functions apps on Microsoft's real Python runtime, in process."""
