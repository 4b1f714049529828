"""Selecting and folding, on a tree whose uids mean nothing to the core."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fxhost_core.building import TreeBuilder
from fxhost_core.errors import UsageError
from fxhost_core.folding import fold
from fxhost_core.provider import Suite
from fxhost_core.results import Outcome, Result
from fxhost_core.runs import Selection, Shard
from fxhost_core.selection import select
from fxhost_core.tree import Group, Leaf, Tree, TypeInfo
from tests.project import REPOSITORY

TOTAL = TypeInfo("shop.test_cart", "TestCart", "test_total")
TREE = Tree(
    leaves=(
        Leaf("1", "test_total[a/b]", "function", TOTAL, traits=(("kind", "slow"),)),
        Leaf("2", "test_total[2]", "function", TOTAL, aliases=("native name",)),
        Leaf("3", "test_empty", "file", TypeInfo("shop.test_cart", "test_cart", "test_empty")),
        Leaf("4", "3", "folder"),
        Leaf("stub", "test_broken.py", "folder", not_runnable="no module", aliases=("inside",)),
    ),
    groups=(
        Group("folder", "shop", "folder"),
        Group("file", "test_cart.py", "file", "folder", aliases=("path",)),
        Group("class", "TestCart", "class", "file"),
        Group("function", "test_total", "function", "class"),
    ),
)


def chosen(tree=TREE, **conditions):
    return " ".join(leaf.uid for leaf in select(tree, Selection(**conditions)).tree.leaves)


@pytest.mark.parametrize(
    ("name", "uids"),
    [
        ("2", "2"),
        ("3", "3"),
        ("native name", "2"),
        ("test_total[2]", "2"),
        ("shop.test_cart.TestCart.test_total", "1 2"),
        ("TestCart.test_total", "1 2"),
        ("TestCart.test_total()", "1 2"),
        ("TestCart.test_total[2]", "2"),
        ("shop.test_cart.test_empty", "3"),
        ("test_tot", ""),
    ],
)
def test_f1_c3_a_leaf_is_found_by_the_names_that_discovery_gave_out(name, uids):
    assert chosen(uids=(name,)) == uids


@pytest.mark.parametrize(
    ("group", "uids"), [("function", "1 2"), ("path", "1 2 3"), ("folder", "1 2 3 4 stub")]
)
def test_f2_a_group_expands_to_its_leaves_once(group, uids):
    assert chosen(uids=("2", group, group)) == uids


def test_an_empty_list_of_uids_selects_nothing():
    assert select(TREE, Selection(uids=())).tree == Tree()


def test_only_the_groups_above_selected_leaves_remain():
    assert [g.uid for g in select(TREE, Selection(uids=("3",))).tree.groups] == ["folder", "file"]


def test_a_uid_is_unmatched_only_if_it_names_nothing():
    selected = select(TREE, Selection(uids=("gone", "3", "inside", "gone"), name="total"))
    assert selected.unmatched == ("gone", "inside")
    assert [leaf.uid for leaf in selected.tree.leaves] == ["stub"]


@pytest.mark.parametrize(
    ("text", "uids"),
    [
        ("/shop.test_cart/TestCart/test_total", "1 2"),
        (r"/*/*/test_total\[a%2Fb\]", "1"),
        ("/**[kind=slow]", "1"),
        ("/*/test_cart/*", "3"),
        ("/shop.test_cart", ""),
        ("/nothing/**", ""),
        ("", ""),
    ],
)
def test_f5_a_tree_filter_never_falls_through_and_keeps_stubs(text, uids):
    assert chosen(tree_filter=text) == f"{uids} stub".strip()


@pytest.mark.parametrize(
    ("pattern", "uids"),
    [("^test_total$", "1 2"), (r"\[2|empty", "2 3"), (r"^TestCart\.", "1 2"), ("cart", "")],
)
def test_f6_a_name_filter_is_a_regular_expression_and_keeps_stubs(pattern, uids):
    assert chosen(name=pattern) == f"{uids} stub".strip()


def test_a_broken_regular_expression_is_a_usage_error():
    with pytest.raises(UsageError, match="not a regular expression"):
        chosen(name="test[")


@given(st.lists(st.integers(1, 5), max_size=12), st.integers(1, 6), st.randoms())
def test_shards_split_a_suite_even_if_machines_differ_in_order_and_case_ids(sizes, total, random):
    groups = tuple(Group(f"f{n}", "", "function") for n in range(len(sizes)))
    cases = [(f"f{n}", str(case)) for n, size in enumerate(sizes) for case in range(size)]
    shards = []
    for number in range(1, total + 1):
        random.shuffle(cases)
        leaves = tuple(Leaf(f"{random.random()}{f}{case}", case, f) for f, case in cases)
        tree = select(Tree(leaves, groups), Selection(shard=Shard(number, total))).tree
        shards.append([(leaf.parent_uid, leaf.display_name) for leaf in tree.leaves])
    assert sorted(case for shard in shards for case in shard) == sorted(cases)
    assert max(map(len, shards)) - min(map(len, shards)) <= max(sizes, default=0)


def test_every_shard_keeps_the_stubs():
    assert [chosen(shard=Shard(n, 2)) for n in (1, 2)] == ["1 2 3 stub", "4 stub"]


@given(st.lists(st.text("a#2\0\\x0", max_size=4), max_size=20))
def test_whatever_the_ids_each_leaf_gets_a_printable_uid_that_selects_it_alone(ids):
    builder = TreeBuilder(Suite(REPOSITORY))
    builder.group("a", "a", "function", None)
    uids = [builder.add(Leaf(uid, uid)).uid for uid in ids]
    assert all(uid.isprintable() for uid in uids)
    assert [chosen(builder.tree(), uids=(uid,)) for uid in uids] == uids


def test_f3_f7_the_first_of_the_worst_parts_decides_and_nothing_is_dropped():
    parts = [
        Result("a", Outcome.PASSED, 1, stdout="one "),
        Result("b", Outcome.FAILED, 2, "first", "first detail", expected="1", stdout="two"),
        Result("c", Outcome.SKIPPED, 3, "skipped"),
        Result("d", Outcome.FAILED, 4, "second", "second detail"),
    ]
    assert fold("leaf", parts) == Result(
        "leaf",
        "failed",
        10,
        "first",
        "first detail\n\nsecond detail",
        expected="1",
        stdout="one two",
    )
    assert fold("leaf", [*parts, Result("e", Outcome.ERROR)]).outcome == "error"
