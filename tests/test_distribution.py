"""The one wheel that users install."""

import zipfile

from hatchling.builders.wheel import WheelBuilder

from tests.project import REPOSITORY


def test_the_wheel_holds_every_module_of_every_package_and_asks_for_no_sibling(tmp_path):
    [wheel] = WheelBuilder(str(REPOSITORY)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        shipped = set(archive.namelist())
        metadata = archive.read(next(name for name in shipped if name.endswith("/METADATA")))

    for marker in REPOSITORY.glob("packages/*/src/*/py.typed"):
        files = [marker, *marker.parent.rglob("*.py")]
        assert {file.relative_to(marker.parents[1]).as_posix() for file in files} <= shipped
    assert len({name.partition("/")[0] for name in shipped}) == 8  # Seven, and the metadata.
    assert b"Requires-Dist: fxhost" not in metadata
