"""A child's life: load the provider, perhaps preload and fork, and do one job."""

import gc
import os
import sys
import time
from contextlib import suppress

from fxhost_core.errors import FxhostError
from fxhost_runner.testhost import freshness, system
from fxhost_runner.testhost.child.generation import Engine, Generation
from fxhost_runner.testhost.child.link import Link
from fxhost_runner.testhost.child.shelf import Shelf
from fxhost_runner.testhost.messages import Fork, Job, Prepare, Warm


def main() -> None:
    started = time.time_ns()
    freshness.distrust_stale_bytecode()
    kept = sys.argv.pop() == "kept"
    link, shelf = Link(), Shelf()
    engine = Engine()
    forked, preloader = False, None
    gc.disable()  # Next to nothing that is loaded here is garbage.
    while True:
        match link.receive():
            case Prepare(config):
                with suppress(FxhostError):  # The job meets it again, and reports it.
                    engine.load(config)
            case Warm() as warm:
                from fxhost_runner.testhost.child.preloading import Preloader

                if kept:
                    system.libc()  # Before ctypes can be put on the shelf.
                preloader = preloader or Preloader(engine, shelf, started)
                link.send(preloader.preload(warm))
                gc.freeze()  # Collections would otherwise copy every page into each fork.
            case Fork():
                link.send(Fork())
                if forked := system.fork_on_offered_pipes(link.commands):
                    link.close()
                    link = Link()
                    link.fork_under_keeper()
                    system.unshare_memory(link.commands.fileno())
            case Job() as job:
                if kept and not forked:
                    link.fork_under_keeper()
                gc.freeze()
                gc.enable()
                Generation(job, link, kept=kept).carry_out(engine, shelf)
            case _:
                os._exit(0)


main()
