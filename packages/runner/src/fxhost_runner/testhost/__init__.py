"""The test host: the process that serves runs, and the children in which tests run.

The modules here run in the host, which uses gRPC and therefore never forks. Those in `child` run
in its children, which never import gRPC on its behalf.
"""
