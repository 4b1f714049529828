"""The command line, its reports, and the test host."""
