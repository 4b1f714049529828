"""ward's rewriting of assertions, done once for each file and kept as bytecode.

ward parses and compiles each test by itself on every run, which is most of a run's time.
"""

import ast
import re
import textwrap
from collections.abc import Callable
from functools import cache
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

from ward import _rewrite
from ward.testing import Test

# ward's rewriter uses `ast.Str` and a private name of `textwrap`, and Python 3.14 has neither.
vars(_rewrite).update(
    get_assertion_msg=lambda assertion: assertion.msg or ast.Constant(""),
    textwrap=SimpleNamespace(dedent=textwrap.dedent, _leading_whitespace_re=re.compile("^ *")),
)


def rewritten(test: Test) -> Callable[..., Any]:
    """Return a test's function with its assertions rewritten, and a copy of its globals."""
    function: Any = test.fn
    old = function.__code__
    code = _functions_in(old.co_filename).get((old.co_name, old.co_firstlineno))
    if code is None:  # It is not at the top level of its file.
        return _rewrite.rewrite_assertion(test).fn
    namespace = {**_rewrite.assert_func_namespace, **function.__globals__}
    new = FunctionType(code, namespace, function.__name__, function.__defaults__)
    vars(new)["ward_meta"] = function.ward_meta
    return new


@cache
def _functions_in(file: str) -> dict[tuple[str, int], CodeType]:
    module = _Loader("", file).get_code("")
    codes = [code for code in module.co_consts if type(code) is CodeType] if module else []
    return {(code.co_name, code.co_firstlineno): code for code in codes}


class _Loader(SourceFileLoader):
    """Compiles a file rewritten, and caches that beside its plain bytecode."""

    def source_to_code(self, data: Any, path: Any, *_: Any, **__: Any) -> CodeType:  # type: ignore[override]
        tree = _rewrite.RewriteAssert().visit(ast.parse(data, path))
        code: CodeType = compile(tree, path, "exec", dont_inherit=True)
        return code

    def get_data(self, path: str) -> bytes:
        return super().get_data(_own_cache(path))

    def set_data(self, path: str, data: Any, **options: Any) -> None:
        super().set_data(_own_cache(path), data, **options)


def _own_cache(path: str) -> str:
    return re.sub(r"\.pyc$", "-ward.pyc", path)
