"""A child's life: load the provider, perhaps preload and fork, and do one job."""

import gc
import sys
import time
from contextlib import suppress

from fxhost_core.errors import FxhostError
from fxhost_runner.testhost import freshness, system
from fxhost_runner.testhost.child.generation import Engine, Generation
from fxhost_runner.testhost.child.link import Link
from fxhost_runner.testhost.messages import Fork, Job, LoadEngine, Preload
from fxhost_runner.testhost.preloading.finder import PreloadedFinder


def main() -> None:
    started = time.time_ns()
    freshness.distrust_stale_bytecode()
    reaped = sys.argv.pop() == "reaped"
    link, engine, finder = Link(), Engine(), PreloadedFinder()
    forked, preloader = False, None
    gc.disable()  # Next to nothing that is loaded here is garbage.
    while True:
        match link.receive():
            case LoadEngine(config):
                with suppress(FxhostError):  # The job meets it again, and reports it.
                    engine.load(config)
            case Preload() as wanted:
                from fxhost_runner.testhost.preloading.preloader import Preloader

                if reaped:
                    system.libc()  # Before ctypes can be preloaded, and so hidden.
                preloader = preloader or Preloader(engine.provider, finder, started)
                link.send(preloader.preload(wanted))
                gc.freeze()  # Collections would otherwise copy every page into each fork.
            case Fork():
                link.send(Fork())
                if forked := system.fork_on_offered_pipes(link.commands):
                    link.close()
                    link = Link()
                    link.fork_under_reaper()
                    system.unshare_memory(link.commands.fileno())
            case Job() as job:
                if reaped and not forked:
                    link.fork_under_reaper()
                gc.freeze()
                gc.enable()
                Generation(job, link, reaped=reaped).carry_out(engine, finder)
            case _:
                system.exit_now(0)


main()
