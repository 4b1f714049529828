"""Drives one provider through its contract, in a process of its own, and says what it saw.

It stands where a test host's generation does, and fails if the provider breaks the contract.
"""

import pickle
import signal
import sys
from pathlib import Path

from fxhost_core.errors import FxhostError
from fxhost_core.plugins import Plugins
from fxhost_core.selection import select


class CheckedRun:
    def __init__(self, seen, selection, *, interactive=False, reverse=False, stop_after=None):
        self.seen = seen
        self.selection = selection
        self.interactive = interactive
        self.reverse = reverse
        self.stop_after = stop_after
        self.stopping = False
        self.waiting = None
        self.running = set()
        signal.signal(signal.SIGINT, self.cancel)

    def cancel(self, *_):
        self.stopping = True
        raise KeyboardInterrupt

    def select(self, tree):
        self.check(self.waiting is None, "selected twice")
        self.seen.update(select(tree, self.selection)._asdict(), indivisible=tree.indivisible)
        leaves = self.seen["tree"].leaves
        self.waiting = {leaf.uid for leaf in leaves}
        return leaves[::-1] if self.reverse else leaves

    def start(self, uid):
        self.check(uid in self.waiting, f"{uid} started twice, or was not selected")
        self.waiting.discard(uid)
        self.running.add(uid)

    def finish(self, result):
        self.check(result.uid in self.running, f"{result.uid} finished twice, or never started")
        self.running.discard(result.uid)
        self.seen["results"][result.uid] = result
        self.stopping |= len(self.seen["results"]) == self.stop_after

    def write(self, text):
        self.seen["written"] += text

    def fail(self, message):
        self.seen["failures"].append(message)

    def stop(self, reason):
        self.seen["stopped"] = reason

    def check(self, condition, breach):
        if not condition:
            self.seen["breaches"].append(breach)


def drive(seen, config, selection, *, listing=False, preload=None, **run_options):
    plugins = Plugins()
    provider = plugins.load_provider(config)
    if preload is not None:
        provider.warm_up()
        for module in preload:
            __import__(module)
    suite = plugins.prepare(config, selection)
    if listing:
        seen.update(select(provider.discover(suite), selection)._asdict())
    else:
        run = CheckedRun(seen, selection, **run_options)
        try:
            provider.run(suite, run)
        except KeyboardInterrupt:
            run.check(run.stopping and run.waiting is None, "let a KeyboardInterrupt pass")
        run.check(not run.running, f"{run.running} never finished")


if __name__ == "__main__":
    exchange = Path(sys.argv[1])
    args, options = pickle.loads(exchange.read_bytes())
    seen = {"results": {}, "written": "", "failures": [], "breaches": []}
    try:
        drive(seen, *args, **options)
    except FxhostError as error:
        seen["error"] = error
    exchange.write_bytes(pickle.dumps({**seen, "modules": set(sys.modules)}))
