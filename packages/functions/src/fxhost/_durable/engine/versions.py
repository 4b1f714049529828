"""Which versions of its orchestrations an app runs, by `host.json`."""

import re
from typing import NamedTuple

from fxhost._durable.errors import BadRequest


class Versions(NamedTuple):
    default: str
    strategy: str

    def check(self, version: str) -> None:
        """Refuse a version that Azure would fail, or would leave for another deployment."""
        strategy = self.strategy.lower()
        if not self.default or strategy == "none" or version == self.default:
            return
        if strategy == "strict" or _is_later(version, self.default):
            raise BadRequest(
                f"Azure would not run its version, {version!r}: host.json has the defaultVersion "
                f"{self.default!r}, and the versionMatchStrategy is {self.strategy}."
            )


def _is_later(version: str, other: str) -> bool:
    if all(re.fullmatch(r"\d{1,9}(\.\d{1,9}){1,3}", each) for each in (version, other)):
        return [*map(int, version.split("."))] > [*map(int, other.split("."))]
    return version.lower() > other.lower()
