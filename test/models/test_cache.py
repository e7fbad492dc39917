import os

import pytest

from cdpr_ros.models.cache import cached


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "cdpr_ros"


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:500],
        lambda data: data[:500] + b"?" + data[501:],
        lambda data: data.replace(b"PK\1\2\x14\3\x14", b"PK\1\2\x14\3\xff"),
    ],
)
def test_it_builds_once_and_again_when_the_file_is_damaged(folder, damage):
    assert cached("graph", lambda: b"first" * 200) == cached("graph", lambda: b"second") == b"first" * 200
    [path] = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert cached("graph", lambda: b"third") == cached("graph", bytes) == b"third"


def test_what_was_used_longest_ago_makes_room(folder, monkeypatch):
    for number in range(3):
        cached(f"{number:02}", bytes)
        os.utime(folder / f"{number:02}.zip", (number, number))
    monkeypatch.setattr("cdpr_ros.models.cache._MAX_BYTES", 3.5 * (folder / "00.zip").stat().st_size)
    cached("00", bytes)
    cached("new", bytes)
    assert {path.stem for path in folder.iterdir()} == {"00", "02", "new"}


def test_it_works_without_a_folder_to_write_to(folder):
    folder.write_text("in the way")
    assert cached("graph", lambda: b"built") == b"built"
