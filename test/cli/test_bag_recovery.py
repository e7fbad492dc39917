"""Damaged input bags give what they still hold, and an interrupted run keeps what it had finished."""

import resource
import signal
import sqlite3
import subprocess
import sys
import time

import numpy as np
import pytest
import zstandard
from rosbags.rosbag2 import StoragePlugin

from cdpr_ros.cli.main import main
from cdpr_ros.core.errors import InputError
from cdpr_ros.io.bags.reader import Bag
from cdpr_ros.io.messages.topics import IMAGE
from support.analytic import CELL_A
from support.bags import CDPR, QUICK, bag, read_bag, small_bag, write_bag
from support.raw import message

NOISE = np.random.default_rng(0).integers(0, 255, (700, 800), np.uint8)  # two of these fill a chunk


def recording(path, seconds=range(1, 11), storage=StoragePlugin.MCAP):
    write_bag(path, [("/image_raw", second, message(NOISE, "mono8")) for second in seconds], storage)
    return next(path.glob(f"{path.name}.*"))


def seconds_and_damage(path):
    opened = Bag(path, [IMAGE])
    records = list(opened.records(["/image_raw"]))
    assert all(np.array_equal(opened.message(record).data, NOISE.ravel()) for record in records)
    opened.close()
    return [record.time_ns // 10**9 for record in records], "; ".join(opened.damage)


@pytest.mark.parametrize("storage", StoragePlugin)
def test_parts_without_metadata_are_read_in_the_order_of_recording(tmp_path, storage):
    (tmp_path / "in").mkdir()
    for part in (10, 9, 2):
        file = recording(tmp_path / f"run_{part}", [part], storage)
        file.rename(tmp_path / "in" / file.name)
    seconds, damage = seconds_and_damage(tmp_path / "in")
    assert seconds == [2, 9, 10]
    assert "metadata.yaml" in damage


def test_metadata_that_disagrees_with_the_storage_loses_no_message(tmp_path):
    metadata = recording(tmp_path / "in").with_name("metadata.yaml")
    metadata.write_text(metadata.read_text().replace("count: 10", "count: 0").replace("/image_raw", "/other"))
    assert seconds_and_damage(tmp_path / "in") == (list(range(1, 11)), "")


@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_file_that_is_cut_short_gives_its_whole_chunks(tmp_path, is_compressed):
    file = recording(tmp_path / "in")
    short_window = zstandard.ZstdCompressionParameters(window_log=17)  # or the equal images would shrink to one
    content = (
        zstandard.ZstdCompressor(compression_params=short_window).compress(file.read_bytes())
        if is_compressed
        else file.read_bytes()
    )
    (cut := tmp_path / ("cut.mcap" + ".zstd" * is_compressed)).write_bytes(content[: len(content) * 7 // 10])
    assert seconds_and_damage(cut) == ([1, 2, 3, 4, 5, 6], f"{cut.name} is cut short after 6 messages")
    cut.write_bytes(content[:2000])
    with pytest.raises(InputError, match="cannot read the bag"):
        Bag(cut, [IMAGE])


def test_every_part_is_read_whichever_the_metadata_lists(tmp_path):
    listed = recording(tmp_path / "run_0", [1], StoragePlugin.SQLITE3).parent.rename(tmp_path / "#2") / "run_0.db3"
    recording(tmp_path / "other", [2], StoragePlugin.SQLITE3).rename(listed.with_name("run_1.db3"))
    assert seconds_and_damage(listed.parent) == ([1, 2], "")
    listed.unlink()
    assert seconds_and_damage(listed.parent) == ([2], "run_0.db3 is missing")


def test_zeros_from_a_power_cut_do_not_become_pixels(tmp_path):
    content = (file := recording(tmp_path / "in")).read_bytes()
    file.write_bytes(content[: len(content) * 3 // 4].ljust(len(content), b"\0"))
    assert seconds_and_damage(file)[0] == [1, 2, 3, 4, 5, 6]


def test_messages_in_the_log_of_a_killed_sqlite_recorder_are_read(tmp_path):
    database = sqlite3.connect(recording(tmp_path / "in", [1], StoragePlugin.SQLITE3), isolation_level=None)
    database.execute("PRAGMA journal_mode=WAL")
    database.execute("INSERT INTO messages (topic_id, timestamp, data) SELECT topic_id, 2e9, data FROM messages")
    assert seconds_and_damage(tmp_path / "in")[0] == [1, 2]
    database.close()


def test_the_command_says_what_was_missing(tmp_path, capsys):
    (small_bag(tmp_path / "in") / "metadata.yaml").unlink()
    assert bag(tmp_path / "in", tmp_path / "out", *QUICK) == 0
    assert "no readable metadata.yaml" in capsys.readouterr().out


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_an_interrupted_run_keeps_its_finished_frames(tmp_path, number):
    source, out = small_bag(tmp_path / "in", frames=2000), tmp_path / "out"
    with subprocess.Popen([sys.executable, *CDPR, "bag", source, out, *QUICK]) as process:
        while process.poll() is None and not any("confidence" in file.read_text() for file in out.glob("meta*")):
            time.sleep(0.05)
        process.send_signal(number)
    assert 0 < Bag(out, [IMAGE]).count("/cdpr/confidence") < 2000
    if number != signal.SIGKILL:  # which may come in the middle of a write
        assert process.returncode == 130
        assert read_bag(out)["/cdpr/confidence"]


def run_with_little_space(*arguments, max_bytes):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))

    done = subprocess.run([sys.executable, *CDPR, *arguments], preexec_fn=limit, capture_output=True, text=True)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr


def test_a_full_disk_leaves_a_bag_that_another_reader_opens(tmp_path):
    run_with_little_space("bag", small_bag(tmp_path / "in", frames=50), tmp_path / "out", *QUICK, max_bytes=60_000)
    assert 3 < len(read_bag(tmp_path / "out")["/cdpr/confidence"]) < 50


def test_a_full_disk_leaves_the_earlier_results_of_infer(tmp_path):
    np.save(tmp_path / "frame.npy", np.tile(CELL_A, (64, 64)))
    command = ["infer", str(tmp_path / "frame.npy"), "--out", str(tmp_path / "out"), *QUICK]
    assert main(command) == 0
    earlier = {path.name: path.read_bytes() for path in (tmp_path / "out" / "frame").iterdir()}
    run_with_little_space(*command, max_bytes=100_000)
    assert {path.name: path.read_bytes() for path in (tmp_path / "out" / "frame").iterdir()} == earlier


def test_the_command_fails_if_a_whole_part_was_left_out(tmp_path):
    recording(tmp_path / "in").with_name("in_1.db3").write_bytes(b"not a bag")
    assert bag(tmp_path / "in", tmp_path / "out", *QUICK) == 1
    assert (tmp_path / "out" / "metadata.yaml").exists()
