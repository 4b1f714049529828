"""Results as they come, and the summary."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fxhost_core import __version__
from fxhost_core.config import Config
from fxhost_core.errors import ExitCode
from fxhost_core.results import Outcome, Result
from fxhost_core.runs import Fault
from fxhost_core.tree import Leaf, Tree
from fxhost_runner.clipping import clip
from fxhost_runner.session import Listener
from fxhost_runner.summary import Summary
from fxhost_runner.terminal.screen import Color, Screen, complain
from fxhost_runner.terminal.text import duration, indent, one_line, plain, short_path, title

_MOST_CHARACTERS = 100_000
_MOST_UIDS_IN_A_COMMAND = 20

_LABELS: dict[Outcome, tuple[str, Color]] = {
    Outcome.PASSED: ("passed", "green"),
    Outcome.SKIPPED: ("skipped", "yellow"),
    Outcome.FAILED: ("failed", "red"),
    Outcome.ERROR: ("failed", "red"),
    Outcome.TIMED_OUT: ("failed (timed out)", "red"),
    Outcome.CANCELED: ("failed (canceled)", "red"),
}


class Style(NamedTuple):
    """How much to show."""

    banner: bool
    detailed: bool
    stdout: str
    """Which tests show theirs: `all`, `failed` or `none`."""
    stderr: str
    slowest: int


class Reporter(Listener):
    """`rerun` gives the command that runs some uids again."""

    def __init__(
        self, screen: Screen, config: Config, style: Style, rerun: Callable[[list[str]], str]
    ) -> None:
        self._screen = screen
        self._config = config
        self._style = style
        self._rerun = rerun

    def selected(self, tree: Tree) -> None:
        if self._style.banner:
            banner = f"fxhost {__version__}: running {len(tree.leaves)} test(s)"
            self._screen.write(f"{self._screen.paint(banner, 'dim')}\n")

    def finished(self, leaf: Leaf, result: Result) -> None:
        if result.outcome is not Outcome.PASSED or self._style.detailed:
            self._screen.write("".join(self._describe(leaf, result)))

    def cut_off(self, leaf: Leaf, result: Result) -> None:
        """There may be thousands, so the summary counts them."""

    def output(self, text: str) -> None:
        if text:
            self._screen.relay(plain(text))

    def awaiting_debugger(self, port: int) -> None:
        self._screen.write(f"Waiting for a debugger to attach to 127.0.0.1:{port}...\n")

    def fault(self, fault: Fault) -> None:
        complain(fault.message)

    def summarize(self, summary: Summary, files: Sequence[Path]) -> None:
        """Close the run. One that never got to a test ends with its error alone."""
        lines = []
        if files:
            lines += ["", "In process file artifacts produced:"]
            lines += [f"  - {short_path(file)}" for file in files]
        if summary.results or not summary.faults:
            lines += [*self._slowest(summary), *self._totals(summary), *self._rerun_all(summary)]
        self._screen.write("".join(f"{line}\n" for line in lines))

    def _describe(self, leaf: Leaf, result: Result) -> Iterator[str]:
        paint, failed = self._screen.paint, result.outcome.is_failure
        name = one_line(leaf.display_name)
        note = paint(f"({duration(result.duration)}){_place(leaf, result)}", "dim")
        label = paint(*_LABELS[result.outcome])
        yield f"\n{label} {paint(name, 'bold')} {note}\n" if failed else f"{label} {name} {note}\n"

        # An engine's account of a failure usually holds the message already.
        gist = result.message.removeprefix(f"{result.error_type}: ").strip().partition("\n")[0]
        if gist not in (result.detail if failed else ""):
            yield indent(clip(result.message, _MOST_CHARACTERS), 2)
        if result.detail and failed:
            yield indent(clip(result.detail, _MOST_CHARACTERS), 2)
        shown = ("all", "failed") if failed else ("all",)
        for heading, text, wanted in [
            ("Expected", result.expected, not result.detail),
            ("Actual", result.actual, not result.detail),
            ("Standard output", result.stdout, self._style.stdout in shown),
            ("Error output", result.stderr, self._style.stderr in shown),
        ]:
            if text and wanted:
                yield f"  {paint(heading, 'dim')}\n{indent(clip(text, _MOST_CHARACTERS), 4)}"
        if failed:
            yield f"  {paint('Rerun:', 'dim')} {self._rerun([leaf.uid])}\n"

    def _slowest(self, summary: Summary) -> Iterator[str]:
        if self._style.slowest and summary.results:
            yield "\nSlowest tests:"
            ranked = sorted(summary.results, key=lambda pair: -pair[1].duration)
            for leaf, result in ranked[: self._style.slowest]:
                place = self._screen.paint(_place(leaf), "dim")
                yield f"  {duration(result.duration):>9}  {one_line(leaf.display_name)}{place}"

    def _totals(self, summary: Summary) -> Iterator[str]:
        paint, counts, code = self._screen.paint, summary.counts, summary.exit_code
        verdict = paint(f"Test run summary: {_verdict(summary)}", "red" if code else "green")
        yield f"\n{verdict} - {title(self._config)}"
        yield f"  total: {len(summary.results)}"
        rows: list[tuple[str, int, Color]] = [
            ("failed", len(summary.failures), "red"),
            ("succeeded", counts[Outcome.PASSED], "green"),
            ("skipped", counts[Outcome.SKIPPED] - summary.not_run, "yellow"),
        ]
        for label, count, color in rows:
            yield f"  {paint(f'{label}: {count}', color) if count else f'{label}: 0'}"
        if summary.not_run:
            reason = f" ({one_line(summary.stop_reason)})" if summary.stop_reason else ""
            yield f"  not run: {summary.not_run}{reason}"
        yield f"  duration: {duration(summary.duration)}"

    def _rerun_all(self, summary: Summary) -> Iterator[str]:
        uids = [leaf.uid for leaf, _ in summary.failures]
        if 1 < len(uids) <= _MOST_UIDS_IN_A_COMMAND:
            yield f"\n{self._screen.paint('Rerun the failed tests:', 'dim')}"
            yield f"  {self._rerun(uids)}"


def _place(leaf: Leaf, result: Result | None = None) -> str:
    location = (result and result.failed_at) or leaf.location
    return f" {short_path(location.file)}:{location.line_start}" if location else ""


def _verdict(summary: Summary) -> str:
    return {
        ExitCode.SUCCESS: "Passed!",
        ExitCode.ABORTED: "Aborted",
        ExitCode.ZERO_TESTS: "Zero tests ran",
        ExitCode.TOO_FEW_TESTS: (
            f"Minimum expected tests policy violation, tests ran {summary.executed}, "
            f"minimum expected {summary.policy.minimum_tests}"
        ),
    }.get(summary.exit_code, "Failed!")
