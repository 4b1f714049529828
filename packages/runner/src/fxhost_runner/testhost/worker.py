"""A generation at work, as its host sees it: its time budgets, and why it ended."""

import math
import re
from collections.abc import Callable, Mapping

from fxhost_core.config import HostConfig
from fxhost_core.errors import ExitCode
from fxhost_core.results import Outcome, Result
from fxhost_core.runs import Fault
from fxhost_core.tree import Leaf, Location
from fxhost_runner.testhost.messages import Nudge
from fxhost_runner.testhost.process import Child, describe_exit

GRACE = 5.0
"""Seconds for teardowns after an interrupt that no user is there to follow up."""

_DUMP = re.compile(r"Fatal Python error: |Windows fatal exception: |(Current t|T)hread 0x")
"""How `faulthandler` starts. It writes in pieces, which can arrive apart: this is the first."""
_LONGEST_DUMP = 1 << 16
_ESCAPE = re.compile(r"\\(x[89a-f][0-9a-f]|u[0-9a-f]{4}|U000[0-9a-f]{5})")
"""How it writes what is not ASCII."""
_FRAME = re.compile(r'  File "(.*)", line (\d+) in ')


class Worker:
    """Runs part `number` of a suite. Uids are those of the run's first collection."""

    def __init__(
        self, number: int, child: Child, budgets: HostConfig, now: Callable[[], float]
    ) -> None:
        self.number, self.child = number, child
        self.partial = False
        self.uids: dict[str, str] = {}
        """By its own uid, the run's uid of each leaf that it was given."""
        self.reported: set[str] = set()
        self.repeats: set[str] = set()
        """Reported leaves that it runs again, for the rest to find the state that they leave."""
        self.running: dict[str, float] = {}
        """When each leaf under way began."""
        self.deadline = now() + budgets.launch_timeout
        """For the next thing that is due: an event, or the exit."""
        self.collected = self.finished = self.overran = self.dismissed = False
        self._budgets, self._now = budgets, now
        self._asked: dict[str, float] = {}
        self._prompting = False
        self._dump: str | None = None
        self._last_words: Result | None = None

    def note_collected(self) -> None:
        self.collected = True
        self._renew_deadline()

    def note_start(self, uid: str, leaf: Leaf | None) -> None:
        self.running[uid] = self._now()
        # The engine's own limit, as from `@pytest.mark.timeout(300)`, is left to run out first.
        for key, value in leaf.traits if leaf else ():
            if key == "timeout" and value.isdecimal():
                self._asked.setdefault(uid, float(value) + GRACE if float(value) else math.inf)
        self._renew_deadline()

    def note_prompt(self) -> None:
        """Lift the budget of the leaf under way: a person is debugging it."""
        self._prompting, self.deadline = True, math.inf

    def note_result(self, result: Result) -> bool:
        """Say whether a result counts. After an overrun, the interrupt has caused it."""
        if self.overran:
            if result.uid == next(iter(self.running), None):
                self._last_words = result
            return False
        self.running.pop(result.uid, None)
        self._prompting = False
        self._renew_deadline()
        self.reported.add(result.uid)
        return result.uid not in self.repeats

    def hold_back_dump(self, text: str) -> str:
        """Keep any stack dump in what was printed, for `explain_end`, and return the rest."""
        if self._dump is None:
            found = _DUMP.search(text)
            if found and (self.overran or not found[1]):
                text, self._dump = text[: found.start()], text[found.start() :]
        elif len(self._dump) < _LONGEST_DUMP:
            text, self._dump = "", self._dump + text
        return text

    def release_dump(self) -> str:
        """Return what was held back, now that it has proved to be only a test's output."""
        text, self._dump = self._dump or "", None
        return text

    def dismiss(self) -> None:
        """Have it tear down, because the run cannot use it. Nothing more that it says counts."""
        if not self.dismissed:
            self.dismissed, self.deadline = True, self._now() + GRACE
            self.child.nudge(Nudge.INTERRUPT)

    def enforce_deadline(self) -> None:
        """Interrupt it when it is first overdue, and kill it the second time."""
        if self._now() < self.deadline:
            return
        if self.overran or self.dismissed:
            self.deadline = math.inf
            self.child.kill()
        else:
            self.overran, self.deadline = True, self._now() + GRACE
            self.child.nudge(Nudge.OVERRUN)

    def explain_end(self, status: int | None, leaves: Mapping[str, Leaf]) -> list[Result] | Fault:
        """Blame a hang or a crash on the leaves that were under way, or else on the run."""
        if self.overran:  # The others that it cut short are run again.
            culprits, outcome = list(self.running)[:1], Outcome.TIMED_OUT
            budget = self._budget_of(next(iter(self.running), ""))
            message = f"The test did not finish within {budget:g}s (per_test_timeout)."
        else:
            culprits, outcome = list(self.running), Outcome.ERROR
            message = f"The test's process {describe_exit(status)}."
        results = []
        for uid in culprits:
            if uid in leaves and uid not in self.repeats:
                result = Result(uid, outcome, self._now() - self.running[uid], message)
                if said := self._last_words:
                    result = result._replace(stdout=said.stdout, stderr=said.stderr)
                results.append(_with_stacks(result, self._dump or "", leaves[uid].location))
        return results or self._fault(status)

    def _fault(self, status: int | None) -> Fault:
        when = "outside any test" if self.collected else "while it collected tests"
        stack = f"\n{self._dump or ''}".rstrip()
        if self.overran:
            budget = self._budget_between_leaves()
            return Fault(f"The tests' process hung for {budget:g}s {when} (launch_timeout).{stack}")
        message = f"The tests' process {describe_exit(status)} {when}.{stack}"
        return Fault(message, ExitCode.HOST_CRASHED)

    def _renew_deadline(self) -> None:
        if self.overran or self._prompting:
            return
        if self.running:
            uid, began = next(iter(self.running.items()))
            self.deadline = began + self._budget_of(uid)
        else:
            self.deadline = self._now() + self._budget_between_leaves()

    def _budget_of(self, uid: str) -> float:
        return max(self._budgets.per_test_timeout, self._asked.get(uid, 0))

    def _budget_between_leaves(self) -> float:
        """Seconds for collection, and after it for the likes of a class's teardown."""
        teardown = self._budgets.per_test_timeout if self.collected else 0
        return max(self._budgets.launch_timeout, teardown)


def _with_stacks(result: Result, dump: str, test: Location | None) -> Result:
    """Add the stacks to a result, without the engine's frames beneath the test's own."""
    dump = _ESCAPE.sub(lambda found: found[0].encode().decode("unicode_escape"), dump)
    stacks, failed_at = [], None
    for stack in dump.partition("\nExtension modules: ")[0].strip().split("\n\n"):
        lines = stack.splitlines()
        own = [
            (index, int(frame[2]))
            for index, line in enumerate(lines)
            if (frame := _FRAME.match(line)) and test and frame[1] == test.file
        ]
        if test and own:
            failed_at = Location(test.file, own[0][1], own[0][1])
            del lines[own[-1][0] + 1 :]
        if " in _listen" not in stack:  # That thread is ours.
            stacks.append("\n".join(lines))
    return result._replace(detail="\n\n".join(stacks), failed_at=failed_at)
