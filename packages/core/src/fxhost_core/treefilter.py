"""The language of `--treenode-filter`, which selects leaves by their path and their traits.

filter = "/" expr { "/" expr }
expr   = term { "|" term }
term   = factor { "&" factor }
factor = pattern [ "[" cond "]" ] | "(" [ "!" ] expr ")"
cond   = pattern ( "=" | "!=" ) pattern | conds in parentheses, joined as factors are
"""

import re
from collections.abc import Callable, Sequence
from typing import NoReturn

from fxhost_core.errors import UsageError
from fxhost_core.tree import Pairs

MAX_LENGTH = 100_000
MAX_NESTING = 50

_Test = Callable[[str, Pairs], bool]
"""Judges one folded segment of a leaf's path, given the leaf's traits."""

_NAME = re.compile(r"(?:\\.|!(?!=)|[^\\()\[\]&|=!/])+", re.DOTALL)
_TRAIT = re.compile(r"(?:\\.|!(?!=)|[^\\()\[\]&|=!])+", re.DOTALL)
_ANY_DEPTH = re.compile(r"\*\*(?=[\[/]|\Z)")


class TreeFilter:
    """A parsed filter. Text that breaks the grammar raises `UsageError`."""

    def __init__(self, text: str) -> None:
        self._levels, self._below = _Parser(text).parse()

    def matches(self, path: Sequence[str], traits: Pairs) -> bool:
        """Whether the leaf with this whole path is selected. The empty filter selects none."""
        if self._below is None:
            fits = len(path) == len(self._levels) > 0
        else:
            fits = len(path) >= len(self._levels) and self._below("", traits)
        return fits and all(
            test(_fold_segment(segment), traits)
            for test, segment in zip(self._levels, path, strict=False)
        )


def _fold_segment(text: str) -> str:
    return text.replace("/", "%2F").casefold()


def _glob(pattern: str, fold: Callable[[str], str]) -> Callable[[str], bool]:
    """Compile a pattern to a test of folded text. Unlike a regex, it never backtracks."""
    literals = [""]
    for token in re.findall(r"\\.|\*|[^\\*]+", pattern, re.DOTALL):
        if token == "*":
            literals.append("")
        else:
            literals[-1] += fold(token.removeprefix("\\"))
    if len(literals) == 1:
        return lambda text: text == literals[0]
    first, *middle, last = literals

    def matches(text: str) -> bool:
        start, end = len(first), len(text) - len(last)
        if start > end or not text.startswith(first) or not text.endswith(last):
            return False
        for literal in middle:
            if (found := text.find(literal, start, end)) < 0:
                return False
            start = found + len(literal)
        return True

    return matches


def _join(combine: Callable[..., bool], tests: list[_Test]) -> _Test:
    if len(tests) == 1:
        return tests[0]
    return lambda segment, traits: combine(test(segment, traits) for test in tests)


def _negate(test: _Test) -> _Test:
    return lambda segment, traits: not test(segment, traits)


class _Parser:
    """Recursive descent. Names and conditions share their operators and differ in their atom."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0
        self._nesting = 0

    def parse(self) -> tuple[list[_Test], _Test | None]:
        """Return a test for each level, and the test of a closing `**` if there is one."""
        if len(self._text) > MAX_LENGTH:
            raise UsageError(f"A tree filter can be at most {MAX_LENGTH:,} characters long.")
        levels: list[_Test] = []
        while self._at < len(self._text):
            self._expect("/")
            if _ANY_DEPTH.match(self._text, self._at):
                self._at += 2
                below = self._with_condition(lambda segment, traits: True)
                if self._at < len(self._text):
                    self._fail("nothing can follow the segment '**'")
                return levels, below
            levels.append(self._expression(self._name))
        return levels, None

    def _expression(self, atom: Callable[[], _Test], *, negated: bool = False) -> _Test:
        first = self._factor(atom)
        terms = [[_negate(first) if negated else first]]
        while self._text.startswith(("&", "|"), self._at):
            if self._text[self._at] == "|":
                terms.append([])
            self._at += 1
            terms[-1].append(self._factor(atom))
        return _join(any, [_join(all, factors) for factors in terms])

    def _factor(self, atom: Callable[[], _Test]) -> _Test:
        if not self._take("("):
            return atom()
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            self._fail(f"parentheses can nest at most {MAX_NESTING} deep")
        test = self._expression(atom, negated=self._take("!"))
        self._expect(")")
        self._nesting -= 1
        return test

    def _name(self) -> _Test:
        pattern = self._pattern(_NAME, "a name or '*'")
        if pattern == "**":
            self._fail("'**' must be the whole of the last segment")
        matches = _glob(pattern, _fold_segment)
        return self._with_condition(lambda segment, traits: matches(segment))

    def _with_condition(self, test: _Test) -> _Test:
        if not self._take("["):
            return test
        condition = self._expression(self._comparison)
        self._expect("]")
        return _join(all, [test, condition])

    def _comparison(self) -> _Test:
        after_operator = self._text[self._at - 1] in "&|"
        key = _glob(self._pattern(_TRAIT, "the name of a trait"), str.casefold)
        negated = self._take("!=")
        if not negated and not self._take("="):
            self._fail("expected '=' or '!='. Write [name=*] for a trait, and \\[1\\] for a case")
        value = _glob(self._pattern(_TRAIT, "a value or '*'"), str.casefold)
        if after_operator or self._text.startswith(("&", "|"), self._at):
            self._fail("each condition needs its own parentheses, as in [(a=1)&(b=2)]")
        return lambda segment, traits: (
            negated != any(key(name.casefold()) and value(text.casefold()) for name, text in traits)
        )

    def _pattern(self, characters: re.Pattern[str], description: str) -> str:
        match = characters.match(self._text, self._at)
        self._at = match.end() if match else self._at
        if self._text.startswith("\\", self._at):
            self._fail("'\\' has nothing to escape")
        if not match:
            self._fail(f"expected {description}")
        return match[0]

    def _take(self, symbol: str) -> bool:
        found = self._text.startswith(symbol, self._at)
        self._at += len(symbol) * found
        return found

    def _expect(self, symbol: str) -> None:
        if self._take(symbol):
            return
        found = self._text[self._at : self._at + 1]
        if self._at and found:
            literal = "%2F" if found == "/" else f"\\{found}"
            self._fail(f"expected {symbol!r}. If {found!r} is part of a name, write {literal}")
        self._fail(f"expected {symbol!r}")

    def _fail(self, cause: str) -> NoReturn:
        shown = self._text if len(self._text) <= 200 else f"{self._text[:200]}..."
        where = f"character {self._at + 1}" if self._at < len(self._text) else "its end"
        raise UsageError(f"The tree filter '{shown}' is wrong at {where}: {cause}.")
