"""Importing installed packages ahead of a run, so that the run cannot tell.

1. `log` notes what a generation has to import.
2. `preloader` imports the same in the warm parent, as `units`, and hides them again. It rejects a
   unit for some of its `effects`, and undoes its `edits` to other modules.
3. `finder` shows a unit when a later generation imports it, if `checks` finds that a real import
   would give the same. Otherwise the generation gives up, and the host starts a cold one.
"""
