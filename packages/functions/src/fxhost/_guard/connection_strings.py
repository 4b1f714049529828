"""Rewriting database and broker settings so that their hosts do not exist.

Only hosts change, so a driver still parses the setting and fails at the look-up. Web addresses are
left alone: tests mock them by name, and Python's HTTP clients meet the guard.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from urllib.parse import quote_plus, unquote_plus

from fxhost._guard.allow_list import NOWHERE, allow_list, canonical

Span = tuple[int, int]

_ENGINES = (
    "postgres|pg|mysql|maria|mssql|sql|oracle|db2|mongo|cosmos|cassandra|redis|valkey|memcache|"
    "kafka|rabbit|amqp|mqtt|nats|pulsar|snowflake|redshift|clickhouse|cockroach|neo4j|hana|teradata"
)
_SCHEMES = rf"(?!sqlite)(?:{_ENGINES}|jdbc:|ibm_db|bolt|pyamqp|sasl_|plaintext|(?:sb|ssl|tcp)$)"
_SERVICE_DOMAINS = (
    r"\.(?:(?:database|cache|servicebus)\.(?:windows\.net|usgovcloudapi\.net|chinacloudapi\.cn)"
    r"|(?:database|cosmos|documents)\.azure\.com|redis\.azure\.net|sql\.azuresynapse\.net"
    r"|fabric\.microsoft\.com|azure-devices\.net|confluent\.cloud|mongodb\.net"
    r"|(?:rds|cache|redshift)\.amazonaws\.com|snowflakecomputing\.com)\b"
)
_SERVICE_PORTS = r"[:,](?:1433|1521|[18]883|3306|5432|567[12]|6379|6380|9042|909[2-4]|27017)\b"
_HOST_SETTINGS = (
    rf"(?:^|_)(?:{_ENGINES}|db|database|bootstrap)\w*(?:host|server|broker|addr|address|dsn)s?"
    r"(?:_?name|addr)?$|^(?:host|server)$|broker(?:s|_?list)$|fully_?qualified_?namespace$"
)
_HOST_KEYS = (
    r"(?:server|host)(?:name)?|data\s?source|(?:host)?addr|(?:network\s)?address|dsn|dbq"
    r"|failover[\s_]?partner|contact\s?points|bootstrap[._]?servers|accountendpoint"
)
_OTHER_KEYS = r"database|dbname|initial catalog|driver|user|user ?id|uid|pwd|password|port|\w+key"
_PATH = r"(?i)[a-z]:[\\/]|\.{0,2}/|[:|~]|file:|.*\.(?:db|sqlite3?|mdb|accdb|xlsx?)$"
_THIS_MACHINE = {"", "(local)", "(localdb)"}

_URL = r"""(?ix)
    (?<![\w+.:-]) (?P<scheme> [a-z][\w+.:-]*? ) : (?: // | (?<=thin:) | (?<=oci:) )
    # People leave @ / ? # unescaped in passwords, so a login runs to the last @ before the options.
    (?P<login> (?: [^\s\[:/;?@]* : (?!\d+\b) [^\s"@]*+ )? (?: (?![?;]\w+=) [^\s"] )* @ )?
    (?P<hosts> (?://)? (?: ,\w+:// | [^\s/?;"'] )* )
"""
_PAIR = rf"""(?ix)
    (?: ^ | (?<=[;\s(?&{{,]) ) (?P<key> (?:{_HOST_KEYS})\s*= | "(?:{_HOST_KEYS})"\s*: ) \s*
    (?P<hosts> "[^"]*" | '[^']*' | (?: \(local(?:db)?\) | ,\s* | [^;&\s)=] )++ (?!=) )
"""
_BARE = r"""(?isx)
    (?P<login> [^\s/@]+ / \S* @ )?  (?P<hosts> (?: ,\s+ | [^\s=@] )*? )  (?P<options> ,\s*\w+=.* )?
"""
_LISTED_HOST = r"""(?ix)
    (?: ^ | [,;] ) [\s"'{]*+  (?: \w+:// | (?:tcp|np|lpc|admin): )?+  (?: \\\\ | // )?
    (?! \d+ (?![\w.-]) )  (?P<host> \[[0-9a-f:.]+\] | \(local(?:db)?\) | [\w.-]+ )
    (?= [:,;/\\\s"'}] | $ )
"""


def defuse(values: Mapping[str, str], allow_hosts: Sequence[str]) -> dict[str, str]:
    """Return the file's values, with connection strings that lead nowhere unless allowed."""
    allowed = tuple(allow_hosts)
    allow_list(allowed)  # It raises for a bad entry, even if there are no values.
    return {name: _defuse(name, value, allowed) for name, value in values.items()}


@lru_cache(maxsize=1024)
def _defuse(name: str, value: str, allow_hosts: tuple[str, ...]) -> str:
    allowed = allow_list(allow_hosts)

    def defuse_encoded(found: re.Match[str]) -> str:
        text = unquote_plus(found[0])
        safe = _defuse(name, text, allow_hosts)
        return found[0] if safe == text else quote_plus(safe)

    value = re.sub(r"(?<=odbc_connect=)[^&]*%3[dD][^&]*", defuse_encoded, value)
    lists = {*_in_urls(value), *_in_pairs(value), *_bare(name, value)}
    hosts = {
        (start + found.start("host"), start + found.end("host"))
        for start, end in lists
        for found in re.finditer(_LISTED_HOST, value[start:end])
    }
    for start, end in sorted(hosts, reverse=True):
        host = canonical(value[start:end])
        if not (host in _THIS_MACHINE or host.endswith(NOWHERE) or allowed.allows(host)):
            label = value[start:end].strip("[]").replace(":", "-")
            value = f"{value[:start]}{label}{NOWHERE}{value[end:]}"
    return value


def _in_urls(value: str) -> Iterator[Span]:
    """Find `postgresql://user:password@one:5432,two/shop`, and signed addresses of storage."""
    # The search for a login runs to the end of the value, from each address of a long list.
    pattern = _URL if "@" in value else _URL.replace("<login>", "<login>(?!)")
    for url in re.finditer(pattern, value):
        scheme = url["scheme"].lower()
        if scheme in ("http", "https"):
            wanted = ".core." in url["hosts"] and "sig=" in value
        else:
            wanted = bool(re.match(_SCHEMES, scheme)) or ":" in (url["login"] or "")
        if wanted:
            yield url.span("hosts")


def _in_pairs(value: str) -> Iterator[Span]:
    """Find `Server=tcp:host,1433;…` and `host=host port=5432`, also in a query or in JSON."""
    if re.match(r"(?i)https?://", value):
        return
    has_other_keys = re.search(rf'(?i)\b(?:{_OTHER_KEYS})(?:\s*=|"\s*:)', value)
    if has_other_keys or re.match(_PAIR, value):
        for pair in re.finditer(_PAIR, value):
            may_be_file = pair["key"].lower().startswith(("data", "dbq"))
            if not (may_be_file and re.match(_PATH, pair["hosts"].strip("\"'"))):
                yield pair.span("hosts")


def _bare(name: str, value: str) -> Iterator[Span]:
    """Find `one:9092,two:9092`, `cache,password=…`, `user/password@host/service`, or one host."""
    found = re.fullmatch(_BARE, value)
    if not found or re.match(r"(?i)(?:true|false|yes|no|on|off)$|https?:", value):
        return
    hosts, words = found["hosts"], re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()
    if (
        (re.search(_HOST_SETTINGS, words) and not re.search(r"://|^\.*/", hosts))
        or re.search(rf"(?i){_SERVICE_DOMAINS}|[a-z.]\d*{_SERVICE_PORTS}", hosts)
        or re.search(r"(?i),\s*(?:password|ssl|abortConnect)=", found["options"] or "")
        or (found["login"] and ":" not in found["login"] and "/" in hosts)
    ):
        yield found.span("hosts")
