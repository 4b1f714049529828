"""A project on disk whose tests are listed and run by a provider alone, with no test host."""

import pickle
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from fxhost_core.config import Config
from fxhost_core.runs import Selection
from fxhost_core.tree import Tree
from tests.project import Project


@dataclass
class Seen:
    results: dict
    written: str
    failures: list
    modules: set
    terminal: str
    tree: Tree = field(default_factory=Tree)
    unmatched: tuple = ()
    deselected: tuple = ()
    indivisible: str | None = None
    stopped: str | None = None
    error: Exception | None = None

    @property
    def uids(self):
        return [leaf.uid for leaf in self.tree.leaves]

    @property
    def outcomes(self):
        return {uid: str(result.outcome) for uid, result in self.results.items()}

    @property
    def is_green(self):
        unreported = set(self.uids) - set(self.results)
        failed = any(result.outcome.is_failure for result in self.results.values())
        return not (failed or self.failures or self.error or self.unmatched or unreported)

    def leaf(self, uid):
        return next(leaf for leaf in self.tree.leaves if leaf.uid == uid)


class Bench(Project):
    def __init__(self, folder, engine, files=()):
        super().__init__(folder / "project")
        self.root.mkdir(exist_ok=True)
        self.engine = engine
        # Loading every installed plugin would double the cost of a run.
        self.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        self.write({"testconfig.toml": f'testing_framework = "{engine}"', **dict(files)})

    def with_plugins(self):
        del self.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
        return self

    def list(self, *args, **options):
        return self.run(*args, listing=True, **options)

    def run(self, *args, typed="", **options):
        """Take engine arguments, the fields of a `Selection`, and the driver's options."""
        selection = Selection(**{f: options.pop(f) for f in Selection._fields if f in options})
        config = Config(self.root, testing_framework=self.engine, engine_args=args)
        exchange = self.root.parent / "exchange.pickle"
        exchange.write_bytes(pickle.dumps(((config, selection), options)))
        done = subprocess.run(
            [sys.executable, "-P", Path(__file__).with_name("driver.py"), exchange],
            env=self.env,
            input=typed,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=180,
        )
        assert done.returncode == 0, done.stdout
        seen = pickle.loads(exchange.read_bytes())
        assert seen.pop("breaches") == []
        return Seen(**seen, terminal=done.stdout)

    def notes(self):
        """Return, and forget, the words that the project's code has appended to `notes`."""
        file = self.root / "notes"
        words = file.read_text().split() if file.exists() else []
        file.unlink(missing_ok=True)
        return words


def note(word):
    """Return a statement that leaves a word for `Bench.notes`."""
    return f"file = open('notes', 'a'); print({word!r}, file=file); file.close()"
