"""One run in the host: starting its workers, passing on their events, and replacing them."""

import math
import time
from collections.abc import Iterable, Iterator
from queue import Empty, SimpleQueue
from threading import Semaphore
from typing import Any

from fxhost_core.errors import ExitCode
from fxhost_core.results import Outcome, Result
from fxhost_core.runs import AwaitingDebugger, Fault, Output, Selected, Started, Stopped
from fxhost_core.tree import Leaf
from fxhost_runner.testhost.messages import Exited, Finished, Indivisible, Job, Mismatch, Nudge
from fxhost_runner.testhost.plan import counterparts, divide
from fxhost_runner.testhost.pool import Pool
from fxhost_runner.testhost.worker import GRACE, Worker
from fxhost_transport.records import AwaitingInput, Cancel, News, Order, Progress, Reply

_BATCH = 0.02
"""Seconds for which events gather, as a call for each would cost more than a short test."""
_BACKLOG = 128
"""Pieces of output that may wait for the runner before the test that prints them has to."""
_NOT_COLLECTED = (
    "The process that was to run this test did not collect it. With --workers, and after a crash "
    "or a time-out, every collection must find the same tests."
)


class Supervisor:
    """Sees a run through. `post`, `lose_runner` and `abort` may be called from other threads."""

    def __init__(self, order: Order, pool: Pool) -> None:
        self._order, self._pool = order, pool
        self._request, self._budgets = order.request, order.request.config.test_host
        self._debugging = order.request.debug_port is not None
        if self._debugging:
            self._request = self._request._replace(workers=1)
            self._budgets = self._budgets._replace(
                launch_timeout=math.inf, per_test_timeout=math.inf
            )
        self._inbox: SimpleQueue[tuple[Worker | None, Any]] = SimpleQueue()
        self._outbox: list[News] = []
        self._backlog = Semaphore(_BACKLOG)
        self._workers: list[Worker] = []
        self._prompts: list[Worker] = []
        self._leaves: dict[str, Leaf] = {}
        self._parts: list[list[str]] = []
        self._done: set[str] = set()
        self._faults: set[Fault] = set()
        self._failures = 0
        self._ending: Nudge | None = None
        self._indivisible: str | None = None
        self._kill_at = math.inf
        self._stalled = 0.0

    def post(self, message: Cancel | Reply | Fault) -> None:
        self._inbox.put((None, message))

    def lose_runner(self) -> None:
        """Cancel, and kill what has not ended in a while, as nobody is left to ask for that."""
        if not self._debugging:
            self._kill_at = self._now() + GRACE
        self.post(Cancel(self._order.run_id))

    def abort(self) -> None:
        """Kill the run, and say so: its runner did not ask for that."""
        self.post(Fault("The test host was stopped.", ExitCode.HOST_CRASHED))
        self.post(Cancel(self._order.run_id, force=True))

    def start(self) -> None:
        for number in range(self._request.workers):
            self._start_worker(number)

    def progress(self) -> Iterator[Progress]:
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
                self._backlog.release(pieces)

    def _now(self) -> float:
        return time.monotonic() - self._stalled

    def _gather(self) -> None:
        """Deal with messages and deadlines until a batch is due."""
        due = math.inf
        while self._workers and self._now() < due:
            wake = min(due, self._kill_at, *(worker.deadline for worker in self._workers))
            try:
                sender, message = self._inbox.get(timeout=min(max(wake - self._now(), 0), 60))
            except Empty:
                pass
            else:
                self._hear(sender, message) if sender else self._obey(message)
            if self._now() >= self._kill_at:
                self._kill_at = math.inf
                self._obey(Cancel(self._order.run_id, force=True))
            for worker in self._workers:
                worker.enforce_deadline()
            if self._outbox:
                due = min(due, self._now() + _BATCH)

    def _start_worker(
        self, number: int, *, cold: bool = False, repeats: Iterable[str] = ()
    ) -> None:
        def listener(message: Any) -> None:
            if isinstance(message, Output):
                self._backlog.acquire(timeout=1)
            self._inbox.put((worker, message))

        child = self._pool.take(cold=cold or self._debugging)
        worker = Worker(number, child, self._budgets, self._now)
        worker.partial = self._request.workers > 1 or bool(self._parts)
        worker.repeats.update(repeats)
        limit = self._request.max_failures
        request = self._request._replace(max_failures=limit and limit - self._failures)
        environment, interactive = dict(self._order.environment), self._order.interactive
        child.listen(listener)
        child.send(Job(request, environment, interactive=interactive, partial=worker.partial))
        self._workers.append(worker)

    def _obey(self, message: Cancel | Reply | Fault) -> None:
        match message:
            case Fault():
                self._fault(message)
            case Reply(line=line) if self._prompts:
                self._prompts.pop(0).child.send(line)
            case Cancel(force=force):
                self._end(Nudge.INTERRUPT)
                while self._prompts:
                    self._prompts.pop().child.send("")
                for worker in self._workers if force else ():
                    worker.child.kill()

    def _hear(self, worker: Worker, message: Any) -> None:
        match message:
            case Exited(status):
                self._workers.remove(worker)
                worker.child.listen(lambda _: None)  # Or the run would wait for the collector.
                self._follow_up(worker, status)
            case Finished(imports):
                worker.finished = True
                if not self._debugging:  # Most of what it imported is the debugger.
                    self._pool.learn(imports)
            case Output(text):
                if (text := worker.hold_back_dump(text)) and not worker.dismissed:
                    self._outbox.append(Output(text))
                else:
                    self._backlog.release()
            case Mismatch(module, reason):
                self._pool.exclude(module, reason)
                worker.dismiss()
            case Indivisible(reason):
                self._indivisible = reason
                for each in self._workers:
                    each.dismiss()
            case _ if not worker.dismissed:
                self._pass_on(worker, message)

    def _pass_on(self, worker: Worker, event: News) -> None:
        match event:
            case Started(own_uid):
                uid = worker.uids.get(own_uid, own_uid)
                worker.note_start(uid, self._leaves.get(uid))
                if uid not in self._done:
                    self._outbox.append(Started(uid))
            case Result():
                self._finish(worker, event)
            case Selected():
                self._assign(worker, event)
            case AwaitingInput() if self._ending is not Nudge.INTERRUPT:
                worker.note_prompt()
                self._prompts.append(worker)
                self._outbox.append(event)
            case AwaitingInput():
                worker.child.send("")
            case Stopped(reason) if not worker.overran:
                self._stop(reason)
            case Fault() if not worker.overran:
                self._fault(event)
            case AwaitingDebugger():
                self._outbox.append(event)

    def _assign(self, worker: Worker, selected: Selected) -> None:
        """Announce the run's first collection, and tell a worker what to run of its own."""
        worker.note_collected()
        if not self._parts:
            self._leaves = {leaf.uid: leaf for leaf in selected.tree.leaves}
            self._parts = divide(selected.tree.leaves, self._request.workers)
            self._outbox.append(selected)
        if not worker.partial:
            return
        own = counterparts(list(self._leaves.values()), selected.tree.leaves)
        for uid in self._parts[worker.number]:
            if uid in own and (uid not in self._done or uid in worker.repeats):
                worker.uids[own[uid]] = uid
            elif uid not in self._done:
                self._report(Result(uid, Outcome.ERROR, message=_NOT_COLLECTED))
        worker.child.send(frozenset(worker.uids))

    def _finish(self, worker: Worker, result: Result) -> None:
        if (uid := worker.uids.get(result.uid, result.uid)) != result.uid:
            note = f"\nIts id changes with each collection. It ran as {result.uid}"
            result = result._replace(uid=uid, message=result.message and result.message + note)
        if worker.note_result(result):
            if printed := worker.release_dump():
                self._outbox.append(Output(printed))
            self._report(result)

    def _follow_up(self, worker: Worker, status: int | None) -> None:
        """Account for a worker that has ended, and replace it if it has left work undone."""
        if self._ending is Nudge.INTERRUPT:
            for uid in worker.running.keys() - self._done:
                self._report(Result(uid, Outcome.CANCELED, message="The run was canceled."))
        elif worker.dismissed or worker.child.died_waiting:
            if not self._ending:
                self._start_over(worker)
        elif worker.overran or not worker.finished:
            blamed = worker.explain_end(status, self._leaves)
            if isinstance(blamed, Fault):
                self._fault(blamed)
            else:
                for result in blamed:
                    self._report(result)
            # Unless it got somewhere, the next one would end in the same way.
            advanced = worker.reported - worker.repeats or not isinstance(blamed, Fault)
            if advanced and not (self._ending or self._done.issuperset(self._parts[worker.number])):
                self._start_worker(worker.number)

    def _start_over(self, worker: Worker) -> None:
        if self._indivisible is None:
            self._start_worker(worker.number, cold=True, repeats=worker.reported | worker.repeats)
        elif not self._workers:  # Not before all have torn down what their sessions set up.
            self._outbox.append(Output(f"The tests run in one process. {self._indivisible}\n"))
            self._request, self._indivisible = self._request._replace(workers=1), None
            self._parts = self._parts and [list(self._leaves)]
            self._start_worker(0, repeats=self._done)

    def _report(self, result: Result) -> None:
        self._done.add(result.uid)
        self._outbox.append(result)
        self._failures += result.outcome.is_failure
        if self._failures == self._request.max_failures:
            self._stop("the maximum number of failed tests was reached")

    def _fault(self, fault: Fault) -> None:
        if fault not in self._faults:  # Every worker meets a broken conftest.
            self._faults.add(fault)
            self._outbox.append(fault)

    def _stop(self, reason: str) -> None:
        if not self._ending:
            self._outbox.append(Stopped(reason))
            self._end(Nudge.STOP)

    def _end(self, how: Nudge) -> None:
        if self._ending is not Nudge.INTERRUPT:
            self._ending = how
            for worker in self._workers:
                worker.child.nudge(how)
