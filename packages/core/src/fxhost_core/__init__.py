"""The contracts that runners, test hosts and providers share.

Import from the submodules. Every command pays for what is imported here, which is also why the
records are named tuples: they cost a fraction of a dataclass to define, build and pickle.
"""

__version__ = "0.1.0"
