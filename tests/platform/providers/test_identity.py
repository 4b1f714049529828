"""The identity samples: every awkward name lists, round-trips and reports under one uid."""

import shutil

import pytest

from tests.platform.providers.bench import Bench
from tests.project import REPOSITORY

LEAVES = {"pytest": 25, "unittest": 13, "ward": 15}
SOME_UIDS = {
    "pytest": [
        "tests/foo[x]/test_bracketed.py::test_größe",
        "tests/test_cases.py::test_id[a]b]",
        "tests/test_cases.py::test_id[a::b]",
        'tests/test_cases.py::test_id[say "hi"]',
        "tests/test_cases.py::test_id[\\xe9]",
        "tests/test_cases.py::test_id[a\\x00b]",
        "tests/test_cases.py::test_id[]",
        "tests/test_cases.py::test_repeated_id[same1]",
        "tests/test_classes.py::TestDerived::test_inherited",
        "tests/test_classes.py::TestOuter::TestInner::test_cases[1.5]",
    ],
    "unittest": [
        "tests.test_cases.Named.check[é.\\x00]",
        "tests.test_cases.Named.check[same]#2",
        "tests.test_classes.Base.test_inherited#2",
        "tests.test_classes.Derived.test_inherited",
        "tests.test_classes.Outer.Inner.test_same_name",
    ],
    "ward": [
        "tests/foo[x]/test_bracketed.py::one description",
        "tests/test_cases.py::one description#2",
        "tests/test_cases.py::{a} + 1 is {b}#2[1]",
        "tests/test_cases.py::looks like a case[0]#2",
        "tests/test_cases.py::",
    ],
}
OTHER_SPELLINGS = {
    "pytest": {
        "tests\\test_cases.py::test_id[é]": "tests/test_cases.py::test_id[\\xe9]",
        "tests/test_cases.py::test_id[a\0b]": "tests/test_cases.py::test_id[a\\x00b]",
    },
    "unittest": {"tests.test_cases.Named.check[é.\0]": "tests.test_cases.Named.check[é.\\x00]"},
    "ward": {"tests\\test_cases.py::skipped": "tests/test_cases.py::skipped"},
}


@pytest.fixture(scope="module", params=LEAVES)
def sample(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("identity")
    shutil.copytree(REPOSITORY / "samples" / "identity" / request.param, folder / "project")
    return Bench(folder, request.param)


@pytest.fixture(scope="module")
def ran(sample):
    return sample.run()


def test_d6_the_leaf_count_is_pinned(sample, ran):
    uids = [test["uid"] for test in sample.listing()["tests"]]
    assert len(set(uids)) == len(uids) == LEAVES[sample.engine]
    assert uids == ran.uids


def test_i1_uids_are_printable_relative_and_the_same_in_results(sample, ran):
    assert set(SOME_UIDS[sample.engine]) <= set(ran.uids)
    assert all(uid.isprintable() and str(sample.root) not in uid for uid in ran.uids)
    assert not {group.uid for group in ran.tree.groups} & set(ran.uids)
    assert ran.is_green


def test_f2_any_half_of_the_uids_runs_just_that_half(sample, ran):
    # Each bit of a leaf's position splits the leaves another way, so every two are told apart.
    for bit in range(len(ran.uids).bit_length()):
        uids = tuple(uid for index, uid in enumerate(ran.uids) if index >> bit & 1 == bit % 2)
        assert sample.run(uids=uids).outcomes == {uid: ran.outcomes[uid] for uid in uids}


def test_every_uid_survives_the_command_line(sample, ran):
    done = sample.fxhost("--filter-uid", *ran.uids)
    assert done.returncode == 0, done.stdout
    assert f"total: {len(ran.uids)}" in done.stdout


def test_i3_other_spellings_select_the_one_published_uid(sample):
    spellings = OTHER_SPELLINGS[sample.engine]
    seen = sample.run(uids=tuple(spellings))
    assert (list(seen.results), seen.unmatched) == (list(spellings.values()), ())
