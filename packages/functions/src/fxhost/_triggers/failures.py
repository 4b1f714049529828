"""Failures of work that no test called directly, kept until one is told of them."""

from collections.abc import Hashable
from typing import NamedTuple

from fxhost._errors import annotate, summarise

__tracebackhide__ = True

_MOST_LISTED = 10


class _Failure(NamedTuple):
    error: BaseException
    fate: str


class Failures:
    """A `key` names one piece of work across its attempts. A `fate` says what became of it."""

    def __init__(self) -> None:
        self._final: list[_Failure] = []
        self._retrying: dict[Hashable, _Failure] = {}
        self._recent: set[Hashable] = set()

    def retrying(self, key: Hashable, error: BaseException, fate: str) -> None:
        """Record a failure that a later attempt may recover."""
        self._retrying[key] = _Failure(error, fate)
        self._recent.add(key)

    def recovered(self, key: Hashable) -> None:
        self._retrying.pop(key, None)

    def final(self, error: BaseException, fate: str, key: Hashable = None) -> None:
        """Record a failure that nothing will recover."""
        self._retrying.pop(key, None)
        self._final.append(_Failure(error, fate))

    def withdrawn(self, key: Hashable, fate: str) -> None:
        """Make a failure final, if there was one, because its work is gone."""
        if failure := self._retrying.get(key):
            self.final(failure.error, fate, key)

    def report(self) -> None:
        """Raise the first final failure as itself, for `pytest.raises`, and list the others."""
        final, self._final, self._recent = self._final, [], set()
        if final:
            error, fate = final[0]
            annotate(error, fate)
            _list_under(error, final[1:])
            raise error

    def dismiss_into(self, error: BaseException) -> None:
        """List all that failed since the last report under another error."""
        retrying = [failure for key, failure in self._retrying.items() if key in self._recent]
        _list_under(error, self._final + retrying)
        self.dismiss()

    def dismiss(self) -> None:
        """Forget all that failed since the last report: the test has said that it expects it."""
        for key in self._recent:
            self.recovered(key)
        self._final, self._recent = [], set()

    def close(self) -> None:
        """Raise all that is left, for there will be no more attempts."""
        advice = (
            "The host ended before that attempt. Move time on with host.clock.advance(), "
            "or pass raise_errors=False if the failure is expected."
        )
        retrying, self._retrying = self._retrying, {}
        self._final += [_Failure(error, f"{fate} {advice}") for error, fate in retrying.values()]
        self.report()


def _list_under(error: BaseException, failures: list[_Failure]) -> None:
    for other in failures[:_MOST_LISTED]:
        annotate(error, f"Also: {other.fate}\n  {summarise(other.error)}")
    if len(failures) > _MOST_LISTED:
        annotate(error, f"And {len(failures) - _MOST_LISTED} more: see host.invocations.")
