"""One run, accounted for: every selected leaf ends with exactly one result."""

import time
from collections.abc import Sequence

from fxhost_core.errors import EngineAnswer, ExitCode, FxhostError
from fxhost_core.results import Outcome, Result
from fxhost_core.runs import (
    AwaitingDebugger,
    Event,
    Fault,
    Output,
    RunRequest,
    Selected,
    Started,
    Stopped,
)
from fxhost_core.tree import Leaf, Tree
from fxhost_runner import execution
from fxhost_runner.summary import Policy, Summary

_UNMATCHED = (
    "No test has this uid. It may have been renamed or removed, or its id may be built from "
    "values that change on every collection, such as random numbers or the time. "
    "List the tests again for the current uids."
)
_DESELECTED = "Not run: the engine's own options, such as -k, -m or --lf, deselect it."


class Listener:
    """Follows a session, on the thread that runs it. Override what is of interest."""

    def selected(self, tree: Tree) -> None:
        """These leaves are about to run."""

    def started(self, leaf: Leaf) -> None:
        """A leaf has begun. Several may be under way at once."""

    def finished(self, leaf: Leaf, result: Result) -> None:
        """A leaf has its one result. A uid that named nothing ends here too, as a bare leaf."""

    def cut_off(self, leaf: Leaf, result: Result) -> None:
        """A leaf is skipped, because the run was stopped or canceled before it began."""
        self.finished(leaf, result)

    def output(self, text: str) -> None:
        """There is text for the user that belongs to no leaf."""

    def awaiting_debugger(self, port: int) -> None:
        """The run goes on when a debugger attaches to this loopback port."""

    def fault(self, fault: Fault) -> None:
        """The run has failed for a reason that no leaf carries."""

    def ended(self, summary: Summary) -> None:
        """Nothing more will come."""


def run_session(
    request: RunRequest,
    listeners: Sequence[Listener],
    cancellation: execution.Cancellation,
    *,
    interactive: bool = False,
    policy: Policy | None = None,
) -> Summary:
    """Run what `request` selects. An empty list of uids runs nothing, and needs no host.

    If the engine was asked a question, such as `--help`, this raises its `EngineAnswer`.
    """
    started_at, start = time.time(), time.perf_counter()
    ledger = _Ledger(listeners)
    if request.selection.uids == ():
        ledger.enter(Selected(Tree()))
    else:
        try:
            for event in execution.run(request, cancellation, interactive=interactive):
                ledger.enter(event)
        except FxhostError as error:
            ledger.enter(Fault(str(error), error.exit_code))
    canceled = cancellation.requested
    if ledger.answer and not (ledger.faults or ledger.collected or canceled):
        raise ledger.answer
    ledger.close(canceled=canceled)
    summary = Summary(
        ledger.results,
        ledger.faults,
        started_at,
        time.perf_counter() - start,
        ledger.finished_at,
        ledger.not_run,
        ledger.stop_reason,
        canceled,
        request.max_failures,
        policy or Policy(),
    )
    for listener in listeners:
        listener.ended(summary)
    return summary


class _Ledger:
    """Pairs events with their leaves, and trusts the host to neither lose nor repeat one."""

    def __init__(self, listeners: Sequence[Listener]) -> None:
        self.results: list[tuple[Leaf, Result]] = []
        self.faults: list[Fault] = []
        self.finished_at: dict[str, float] = {}
        self.stop_reason: str | None = None
        self.not_run = 0
        self.answer: EngineAnswer | None = None
        self.collected = False
        self._listeners = listeners
        self._owed: dict[str, Leaf] = {}
        self._running: set[str] = set()

    def enter(self, event: Event) -> None:
        match event:
            case Started(uid):
                self._start(uid)
            case Result():
                self._finish(event)
            case Selected():
                self._select(event)
            case Output(text):
                self._tell("output", text)
            case AwaitingDebugger(port):
                self._tell("awaiting_debugger", port)
            case Fault(message, ExitCode.SUCCESS):
                self.answer = EngineAnswer(message)
            case Fault():
                self.faults.append(event)
                self._tell("fault", event)
            case Stopped(reason):
                self.stop_reason = reason

    def close(self, *, canceled: bool) -> None:
        """Settle the leaves that have no result."""
        if not (self.collected or self.faults or canceled):
            self.enter(Fault("The test host ended before it had collected any test."))
        stop_reason = "the run was canceled" if canceled else self.stop_reason
        cause = self.faults[-1].message.partition("\n")[0] if self.faults else ""
        lost = f"The test host gave no result for this test. {cause}".strip()
        for uid in list(self._owed):
            if stop_reason is not None and uid not in self._running:
                self.not_run += 1
                result = Result(uid, Outcome.SKIPPED, message=f"Not run: {stop_reason}")
                self._settle(result, "cut_off")
            elif canceled:
                self._settle(Result(uid, Outcome.CANCELED, message="The run was canceled."))
            else:
                self._settle(Result(uid, Outcome.FAILED, message=lost))

    def _select(self, selected: Selected) -> None:
        tree = selected.tree
        self.collected = True
        self._owed.update((leaf.uid, leaf) for leaf in tree.leaves)
        self._tell("selected", tree)
        if len(self._owed) < len(tree.leaves):
            self.enter(Fault("The provider gave one uid to several tests."))
        self.not_run += len(selected.deselected)
        for uids, outcome, message in [
            (selected.unmatched, Outcome.FAILED, _UNMATCHED),
            (selected.deselected, Outcome.SKIPPED, _DESELECTED),
        ]:
            for uid in dict.fromkeys(uids):
                self._owed[uid] = Leaf(uid, uid)
                self._settle(Result(uid, outcome, message=message))

    def _start(self, uid: str) -> None:
        if uid in self._owed and uid not in self._running:
            self._running.add(uid)
            self._tell("started", self._owed[uid])

    def _finish(self, result: Result) -> None:
        if result.uid in self._owed:
            self._settle(result)
        elif result.outcome.is_failure:
            state = "already had a result" if result.uid in self.finished_at else "was not selected"
            self.enter(Fault(f"{result.uid} failed, though it {state}: {result.message}"))

    def _settle(self, result: Result, news: str = "finished") -> None:
        leaf = self._owed.pop(result.uid)
        self._running.discard(leaf.uid)
        self.results.append((leaf, result))
        self.finished_at[leaf.uid] = time.time()
        self._tell(news, leaf, result)

    def _tell(self, news: str, *arguments: object) -> None:
        for listener in self._listeners:
            getattr(listener, news)(*arguments)
