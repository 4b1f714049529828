"""`--list-tests text`."""

from collections.abc import Sequence

from fxhost_core.config import Config
from fxhost_core.runs import Selected
from fxhost_core.tree import Group, Tree
from fxhost_runner.terminal.screen import Screen, complain
from fxhost_runner.terminal.text import duration, indent, one_line, title


def show_listing(screen: Screen, tree: Tree, config: Config, seconds: float) -> None:
    """Show each test's name under the uid of its file or class."""
    headings = _headings(tree.groups)
    lines = []
    above = None
    for leaf in tree.leaves:
        heading = headings.get(leaf.parent_uid or "")
        if heading and heading != above:
            lines.append(f"{screen.paint(one_line(heading), 'dim')}\n")
        above = heading
        if leaf.not_runnable is None:
            lines.append(f"  {one_line(leaf.display_name)}\n")
        else:
            lines.append(
                f"  {one_line(leaf.display_name)} {screen.paint('(not runnable)', 'red')}\n"
            )
            lines.append(indent(leaf.not_runnable, 4))
    lines.append(f"\nTest discovery summary: found {len(tree.leaves)} test(s) - {title(config)}\n")
    lines.append(f"  duration: {duration(seconds)}\n")
    screen.write("".join(lines))


def show_missing(selected: Selected) -> None:
    for uid in selected.unmatched:
        complain(f"No test has the uid '{one_line(uid)}'.", "warning")
    for uid in selected.deselected:
        complain(f"The engine's own options deselect '{one_line(uid)}'.", "warning")


def _headings(groups: Sequence[Group]) -> dict[str, str]:
    """Map each group to itself, or a function to the group around it."""
    return {
        group.uid: (group.parent_uid or group.uid) if group.kind == "function" else group.uid
        for group in groups
    }
