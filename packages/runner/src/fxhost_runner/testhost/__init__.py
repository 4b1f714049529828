"""The test host: the process that serves runs, and the children in which tests run.

    host ─ supervisor, one for each run ─ worker ══ pipes ══ generation, in `child`
       └── pool ══ pipes ══ warm parent, in `child` and `preloading` ─ forks ─┘

The host uses gRPC and therefore never forks. Its children never import gRPC on its behalf.
"""
