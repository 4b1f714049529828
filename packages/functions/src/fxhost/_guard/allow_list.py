"""Which hosts `allow_hosts` stands for."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from fxhost_core.errors import ConfigError

LOOPBACK = ("localhost", "127.0.0.0/8", "::1")
NOWHERE = ".invalid"
"""The domain under which no name ever resolves (RFC 6761)."""

_LOCALHOST = (ip_network("127.0.0.1"), ip_network("::1"))


class AllowList:
    """Names, patterns such as `*.example.com`, addresses and networks."""

    def __init__(self, entries: tuple[str, ...]) -> None:
        self._everything = "*" in entries
        self._patterns: list[str] = []
        self._networks: list[IPv4Network | IPv6Network] = []
        for entry in entries:
            if entry != "*":
                self._add(entry)
        if "localhost" in self._patterns:
            self._networks += _LOCALHOST

    def allows(self, host: str) -> bool:
        return self._everything or self.names(host)

    def names(self, host: str) -> bool:
        """Tell whether an entry other than `*` covers the host."""
        host = canonical(host)
        if host == "localhost" or host.endswith(".localhost"):
            return any(self._covers(network.network_address) for network in _LOCALHOST)
        if address := as_address(host):
            return self._covers(address)
        return any(fnmatchcase(host, pattern) for pattern in self._patterns)

    def _covers(self, address: IPv4Address | IPv6Address) -> bool:
        return any(address in network for network in self._networks)

    def _add(self, entry: object) -> None:
        host = canonical(entry.strip()) if isinstance(entry, str) else ""
        try:
            self._networks.append(ip_network(host, strict=False))
        except ValueError:
            if not re.fullmatch(r"[\w*.-]+", host):
                raise ConfigError(
                    f"allow_hosts: {entry!r} is not a host. Write a name such as api.example.com "
                    "or *.example.com, an address or a network, with no scheme, port or path."
                ) from None
            self._patterns.append(host)


allow_list = lru_cache(maxsize=64)(AllowList)


def canonical(host: str) -> str:
    """Return the one spelling of a host. The unspecified address leads to this machine."""
    host = host.lower().strip("[]").rstrip(".")
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)


def as_address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
