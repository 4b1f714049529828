"""Runs the examples in docstrings: one leaf for each docstring, with the uid `file::name`."""

import doctest
import runpy
from pathlib import Path
from time import perf_counter
from types import ModuleType

from fxhost_core.building import Scope, TreeBuilder, existing_paths
from fxhost_core.capturing import Capture
from fxhost_core.failures import load_failure, summarize, users_traceback
from fxhost_core.folding import interrupted_result, stub_result
from fxhost_core.hookspec import hookimpl
from fxhost_core.provider import Run, Suite
from fxhost_core.results import Outcome, Result
from fxhost_core.tree import Leaf, Location, Tree, TypeInfo


@hookimpl
def fxhost_provider() -> "DoctestProvider":
    return DoctestProvider()


class DoctestProvider:
    def discover(self, suite: Suite) -> Tree:
        return collect(suite)[0]

    def run(self, suite: Suite, run: Run) -> None:
        tree, tests = collect(suite)
        leaves = run.select(tree)
        with Capture(run) as capture:
            for leaf in leaves:
                if run.stopping:
                    break
                run.start(leaf.uid)
                began = perf_counter()
                result = (
                    stub_result(leaf) if leaf.not_runnable else check(leaf, tests[leaf.uid], run)
                )
                stdout, stderr = capture.take()
                duration = perf_counter() - began
                run.finish(result._replace(duration=duration, stdout=stdout, stderr=stderr))

    def warm_up(self) -> None:
        """Importing this module has loaded all there is."""


def collect(suite: Suite) -> tuple[Tree, dict[str, doctest.DocTest]]:
    builder = TreeBuilder(suite)
    tests = {}
    for file in files(suite):
        module = ModuleType(file.stem)
        try:
            vars(module).update(runpy.run_path(str(file), run_name=file.stem))
        except (Exception, SystemExit) as error:
            reason = load_failure(error, users_traceback(error, "runpy"))
            builder.add_stub(builder.path_leaf(file), reason)
            continue
        found = doctest.DocTestFinder().find(module, module=False, globs=vars(module))
        for test in sorted((test for test in found if test.examples), key=lambda t: t.name):
            name, parent, line = test.name.rpartition(".")[2], builder.file(file), test.lineno or 1
            type_info, location = (
                TypeInfo(file.stem, file.stem, name),
                Location(str(file), line, line),
            )
            leaf = builder.add(Leaf(f"{parent}::{name}", name, parent, type_info, location))
            tests[leaf.uid] = test
    return builder.tree(), tests


def files(suite: Suite) -> list[Path]:
    scope = Scope.of(suite.root, suite.uids and [uid.partition("::")[0] for uid in suite.uids])
    paths = existing_paths(suite.root, suite.paths or ["."])
    found = {file for path in paths for file in (path.rglob("*.py") if path.is_dir() else [path])}
    return sorted(file for file in found if scope is None or file in scope)


def check(leaf: Leaf, test: doctest.DocTest, run: Run) -> Result:
    if all(example.options.get(doctest.SKIP) for example in test.examples):
        return Result(leaf.uid, Outcome.SKIPPED, message="+SKIP")
    try:
        doctest.DebugRunner(verbose=False).run(test)
    except KeyboardInterrupt:
        return interrupted_result(leaf.uid, run)
    except doctest.UnexpectedException as failure:
        error = failure.exc_info[1]
        detail = users_traceback(error, "doctest")
        return Result(leaf.uid, Outcome.ERROR, message=summarize(error), detail=detail)
    except doctest.DocTestFailure as failure:
        example = failure.example
        return Result(
            leaf.uid,
            Outcome.FAILED,
            message=f"Failed example: {example.source.strip()}",
            detail=example.source
            + doctest.OutputChecker().output_difference(example, failure.got, 0),
            expected=example.want.strip(),
            actual=failure.got.strip(),
        )
    return Result(leaf.uid, Outcome.PASSED)
