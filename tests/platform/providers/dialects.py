"""The same test module, written for each engine.

A test is a name and one line of Python. `EQUAL` stands for the engine's own check that 1 + 1 is 3,
and `SKIP` for its way to skip.
"""

EQUAL = "<equal>"
SKIP = "<skip>"


class Pytest:
    name = "pytest"

    def module(self, tests, teardown="pass", module_teardown="pass"):
        lines = ["import pytest"]
        for scope, line in (("function", teardown), ("module", module_teardown)):
            lines += [f"@pytest.fixture(autouse=True, scope={scope!r})", f"def per_{scope}():"]
            lines += ["    yield", f"    {line}"]
        for name, line in tests.items():
            line = line.replace(EQUAL, "assert 1 + 1 == 3").replace(
                SKIP, "pytest.skip('not today')"
            )
            lines += [f"def {name}():", f"    {line}"]
        return "\n".join(lines) + "\n"

    def uid(self, module, name=None):
        return f"tests/{module}.py" + (f"::{name}" if name else "")


class Unittest:
    name = "unittest"

    def module(self, tests, teardown="pass", module_teardown="pass"):
        lines = ["import unittest", "def tearDownModule():", f"    {module_teardown}"]
        lines += [
            "class Case(unittest.TestCase):",
            "    def tearDown(self):",
            f"        {teardown}",
        ]
        for name, line in tests.items():
            line = line.replace(EQUAL, "self.assertEqual(1 + 1, 3)")
            line = line.replace(SKIP, "self.skipTest('not today')")
            lines += [f"    def {name}(self):", f"        {line}"]
        return "\n".join(lines) + "\n"

    def uid(self, module, name=None):
        return module + (f".Case.{name}" if name else "")


class Ward(Pytest):
    name = "ward"

    def module(self, tests, teardown="pass", module_teardown="pass"):
        lines = ["import ward"]
        for scope, line in (("test", teardown), ("module", module_teardown)):
            lines += [f"@ward.fixture(scope={scope!r})", f"def per_{scope}():"]
            lines += ["    yield", f"    {line}"]
        for name, line in tests.items():
            lines += ["@ward.skip('not today')"] * (line == SKIP)
            line = line.replace(EQUAL, "assert 1 + 1 == 3").replace(SKIP, "pass")
            lines += [
                f"@ward.test({name!r})",
                f"def {name}(a=per_test, b=per_module):",
                f"    {line}",
            ]
        return "\n".join(lines) + "\n"


class Doctest(Pytest):
    name = "doctest"

    def module(self, tests):
        lines = []
        for name, line in tests.items():
            line = line.replace(EQUAL, "1 + 1\n    3").replace(SKIP, "1  # doctest: +SKIP")
            lines += [f"def {name}():", '    r"""', f"    >>> {line}", '    """']
        return "\n".join(lines) + "\n"
