"""One run in the host: its generations, their budgets, and carrying on when one of them dies."""

import math
import time
from collections.abc import Iterator, Set
from queue import Empty, SimpleQueue
from threading import Semaphore
from typing import Any

from fxhost_core.errors import ExitCode
from fxhost_core.results import Outcome, Result
from fxhost_core.runs import AwaitingDebugger, Fault, Output, Selected, Shard, Started, Stopped
from fxhost_core.tree import Leaf
from fxhost_runner.testhost import autopsy
from fxhost_runner.testhost.messages import Born, Exited, Finished, Job, Nudge, Unfit
from fxhost_runner.testhost.nursery import Nursery
from fxhost_runner.testhost.process import Child, describe_exit
from fxhost_transport.records import AwaitingInput, Cancel, News, Order, Progress, Reply

_BATCH = 0.02
"""Seconds for which events gather, as a call for each would cost more than a short test."""
_PATIENCE = 1.0
"""Seconds for which a run waits for preloading to end, before it starts cold."""
_GRACE = 5.0
"""Seconds for teardowns after an interrupt that no user is there to follow up."""
_BACKLOG = 128
"""Pieces of output that may wait for the runner before the test that prints them has to."""


class _Worker:
    """A generation at work."""

    child: Child

    def __init__(self, share: Shard, deadline: float, repeats: Set[str]) -> None:
        self.share = share
        self.repeats = repeats
        """Reported leaves that it runs again, for the rest to find the state that they leave."""
        self.reported: set[str] = set()
        self.deadline = deadline
        """For the next thing that is due: an event, or the exit."""
        self.running: dict[str, float] = {}
        """When each leaf under way began."""
        self.overdue: str | None = None
        self.dump: str | None = None
        self.unfit = self.early = self.born = self.collected = self.finished = False
        self.overran = self.prompting = False
        self.last_words: Result | None = None


class Supervisor:
    """Sees a run through. `post`, `desert` and `abort` may be called from other threads."""

    def __init__(self, order: Order, nursery: Nursery) -> None:
        self._order, self._nursery = order, nursery
        self._request = order.request
        self._debugging = order.request.debug_port is not None
        self._budgets = order.request.config.test_host
        self._inbox: SimpleQueue[tuple[_Worker | None, Any]] = SimpleQueue()
        self._room = Semaphore(_BACKLOG)
        self._outbox: list[News] = []
        self._workers: list[_Worker] = []
        self._prompts: list[_Worker] = []
        self._leaves: dict[str, Leaf] | None = None
        self._done: set[str] = set()
        self._faults: set[Fault] = set()
        self._failures = 0
        self._ending: Nudge | None = None
        self._deserted_at = math.inf
        self._stalled = 0.0

    def post(self, message: Cancel | Reply) -> None:
        self._inbox.put((None, message))

    def desert(self) -> None:
        """The runner is gone: cancel, and kill what has not ended in a while."""
        if not self._debugging:
            self._deserted_at = self._now()
        self.post(Cancel(self._order.run_id))

    def abort(self) -> None:
        """Kill the run, and say so: its runner did not ask for that."""
        self._inbox.put((None, Fault("The test host was stopped.", ExitCode.HOST_CRASHED)))
        self.post(Cancel(self._order.run_id, force=True))

    def progress(self) -> Iterator[Progress]:
        patience = self._now() + _PATIENCE
        while self._nursery.is_warming() and self._inbox.empty() and self._now() < patience:
            time.sleep(0.002)
        total = 1 if self._debugging else self._request.workers
        for number in range(1, total + 1):
            self._hire(Shard(number, total), cold=self._debugging)
        while self._workers:
            self._gather()
            batch, self._outbox = tuple(self._outbox), []
            if batch:
                before = time.monotonic()
                yield Progress(batch)
                # A runner that is suspended holds the tests up, which is no fault of theirs.
                if (waited := time.monotonic() - before) > 0.5:
                    self._stalled += waited
            if pieces := sum(isinstance(event, Output) for event in batch):
                self._room.release(pieces)

    def _now(self) -> float:
        return time.monotonic() - self._stalled

    def _gather(self) -> None:
        """Deal with messages and deadlines until a batch is due."""
        due = math.inf
        while self._workers and self._now() < due:
            wake = min(due, self._deserted_at + _GRACE, *(w.deadline for w in self._workers))
            try:
                worker, message = self._inbox.get(timeout=min(max(wake - self._now(), 0), 60))
            except Empty:
                pass
            else:
                self._hear(worker, message) if worker else self._obey(message)
            self._enforce_deadlines()
            if self._outbox:
                due = min(due, self._now() + _BATCH)

    def _hire(self, share: Shard, *, cold: bool = False, repeats: Set[str] = frozenset()) -> None:
        worker = _Worker(share, self._deadline(self._budgets.launch_timeout), repeats)

        def listener(message: Any) -> None:
            if isinstance(message, Output):
                self._room.acquire(timeout=1)
            self._inbox.put((worker, message))

        worker.child, worker.early = self._nursery.take(listener, cold=cold)
        limit = self._request.max_failures
        request = self._request._replace(max_failures=limit and limit - self._failures)
        done = frozenset(self._done - repeats)
        environment = dict(self._order.environment)
        worker.child.send(Job(request, environment, False, self._order.interactive, share, done))
        self._workers.append(worker)

    def _deadline(self, budget: float) -> float:
        return math.inf if self._debugging else self._now() + budget

    def _obey(self, message: Cancel | Reply | Fault) -> None:
        if isinstance(message, Fault):
            self._fault(message)
            return
        if isinstance(message, Reply):
            if self._prompts:
                self._prompts.pop(0).child.send(message.line)
            return
        self._end(Nudge.INTERRUPT)
        while self._prompts:
            self._prompts.pop().child.send("")
        for worker in self._workers if message.force else ():
            worker.child.kill()

    def _end(self, how: Nudge) -> None:
        if self._ending is not Nudge.INTERRUPT:
            self._ending = how
            for worker in self._workers:
                if worker.born:
                    worker.child.nudge(how)

    def _hear(self, worker: _Worker, message: Any) -> None:
        match message:
            case Exited(status):
                self._workers.remove(worker)
                self._bury(worker, status)
            case Finished(lesson):
                worker.finished = True
                if not self._debugging:  # Most of what it imported is the debugger.
                    self._nursery.learn(lesson)
            case Output(text):
                self._print(worker, text)
            case _ if worker.unfit:
                pass
            case Started(uid):
                worker.running[uid] = self._now()
                self._rearm(worker)
                if uid not in self._done:
                    self._outbox.append(message)
            case Result():
                self._finish(worker, message)
            case _:
                self._hear_of_run(worker, message)

    def _hear_of_run(self, worker: _Worker, message: Any) -> None:
        match message:
            case Born():
                worker.born = True
                if self._ending:
                    worker.child.nudge(self._ending)
            case Unfit():
                self._nursery.ban(message)
                worker.unfit, worker.deadline = True, self._now() + _GRACE
                worker.child.nudge(Nudge.INTERRUPT)
            case Selected(tree):
                worker.collected = True
                self._rearm(worker)
                if self._leaves is None:
                    self._leaves = {leaf.uid: leaf for leaf in tree.leaves}
                    self._outbox.append(message)
            case AwaitingInput() if self._ending is Nudge.INTERRUPT:
                worker.child.send("")
            case AwaitingInput():
                worker.prompting, worker.deadline = True, math.inf
                self._prompts.append(worker)
                self._outbox.append(message)
            case Stopped() if not worker.overran:
                self._stop(message.reason)
            case Fault() if not worker.overran:
                self._fault(message)
            case AwaitingDebugger():
                self._outbox.append(message)

    def _print(self, worker: _Worker, text: str) -> None:
        if (
            worker.dump is None
            and (found := autopsy.DUMP.search(text))
            and (worker.overran or found[0].startswith(("Fatal", "Windows")))
        ):
            text, worker.dump = text[: found.start()], text[found.start() :]
        elif worker.dump is not None and len(worker.dump) < 1 << 16:
            text, worker.dump = "", worker.dump + text
        if text and not worker.unfit:
            self._outbox.append(Output(text))
        else:
            self._room.release()

    def _finish(self, worker: _Worker, result: Result) -> None:
        if worker.overran:  # The others that it cuts short are run again.
            if result.uid == worker.overdue:
                worker.last_words = result
            return
        if worker.dump is not None:  # It was only something that the test printed.
            self._outbox.append(Output(worker.dump))
            worker.dump = None
        worker.running.pop(result.uid, None)
        worker.prompting = False
        self._rearm(worker)
        if result.uid not in worker.repeats:
            worker.reported.add(result.uid)
            self._report(result)

    def _report(self, result: Result) -> None:
        self._done.add(result.uid)
        self._outbox.append(result)
        self._failures += result.outcome.is_failure
        if self._failures == self._request.max_failures:
            self._stop("the maximum number of failed tests was reached")

    def _stop(self, reason: str) -> None:
        if not self._ending:
            self._outbox.append(Stopped(reason))
            self._end(Nudge.STOP)

    def _fault(self, fault: Fault) -> None:
        if fault not in self._faults:  # Every worker meets a broken conftest.
            self._faults.add(fault)
            self._outbox.append(fault)

    def _rearm(self, worker: _Worker) -> None:
        if worker.overran or worker.prompting or self._debugging:
            return
        if worker.running:
            worker.deadline = next(iter(worker.running.values())) + self._budgets.per_test_timeout
        else:
            worker.deadline = self._now() + self._idle_budget()

    def _idle_budget(self) -> float:
        """Seconds for what an engine does between leaves, such as a class's teardown."""
        return max(self._budgets.launch_timeout, self._budgets.per_test_timeout)

    def _enforce_deadlines(self) -> None:
        now = self._now()
        deserted = now >= self._deserted_at + _GRACE
        if deserted:
            self._deserted_at = math.inf
        for worker in self._workers:
            if not deserted and now < worker.deadline:
                continue
            if deserted or worker.overran or worker.unfit:
                worker.deadline = math.inf
                worker.child.kill()
            else:
                worker.overran, worker.deadline = True, now + _GRACE
                worker.overdue = next(iter(worker.running), None)
                worker.child.nudge(Nudge.OVERRUN)

    def _bury(self, worker: _Worker, status: int | None) -> None:
        """Account for a generation that has ended, and replace it if it has left work undone."""
        if self._ending is Nudge.INTERRUPT:
            for uid in worker.running.keys() - self._done:
                self._report(Result(uid, Outcome.CANCELED, message="The run was canceled."))
        elif worker.unfit or (worker.early and not worker.born):
            if not self._ending:
                self._hire(worker.share, cold=True, repeats=worker.reported)
        elif worker.overran or not worker.finished:
            settled = {*self._blame(worker, status), *worker.reported}
            # Ids that change on every collection are never settled, and must not loop.
            known = (self._leaves or {}).keys()
            if known & settled and known - self._done and not self._ending:
                self._hire(worker.share, cold=self._debugging)

    def _blame(self, worker: _Worker, status: int | None) -> list[str]:
        if worker.overran:
            culprits = [worker.overdue] if worker.overdue else []
        else:
            culprits = list(worker.running)
        culprits = [uid for uid in culprits if uid not in self._done]
        for uid in culprits:
            if worker.overran:
                outcome, budget = Outcome.TIMED_OUT, self._budgets.per_test_timeout
                message = f"The test did not finish within {budget:g}s (per_test_timeout)."
            else:
                outcome, message = Outcome.ERROR, f"The test's process {describe_exit(status)}."
            said = worker.last_words or Result(uid, outcome)
            duration = self._now() - worker.running[uid]
            result = Result(uid, outcome, duration, message, stdout=said.stdout, stderr=said.stderr)
            leaf = (self._leaves or {}).get(uid)
            self._report(autopsy.with_stack(result, worker.dump or "", leaf))
        if not culprits:
            self._fault(self._unexplained(worker, status))
        return culprits

    def _unexplained(self, worker: _Worker, status: int | None) -> Fault:
        when = "outside any test" if worker.collected else "while it collected tests"
        stack = f"\n{worker.dump or ''}".rstrip()
        if not worker.overran:
            message = f"The tests' process {describe_exit(status)} {when}.{stack}"
            return Fault(message, ExitCode.HOST_CRASHED)
        budget = self._idle_budget() if worker.collected else self._budgets.launch_timeout
        return Fault(f"The tests' process hung for {budget:g}s {when} (launch_timeout).{stack}")
