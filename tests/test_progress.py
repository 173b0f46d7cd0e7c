"""Progress on a terminal, in a notebook, on a pipe and in a script."""

import logging
import os
import subprocess
import sys
from contextlib import suppress

import pytest

from textsom import Collection
from textsom.progress import ProgressTask
from textsom.progress_bars import ProgressDisplay

HOSTILE_NAME = "[red]<b>a\x1b[2J.txt"
ESCAPED_NAME = "[red]<b>a\\x1b[2J.txt"
SCRIPT = f"""
import sys
from textsom.progress import *
with track_progress("Reading"):
    with display_task(ProgressTask({HOSTILE_NAME!r}, 4, 1, time.monotonic() - 20)):
        print("Note: [bold]skipped", file=sys.stderr)
"""
COMMAND_SCRIPT = f"""
import logging
from textsom.progress import enable_terminal_bars
logging.basicConfig(level="INFO", format="%(message)s")
with enable_terminal_bars():
    exec({SCRIPT!r})
"""
TEXTS = ["printer offline", "printer jam", "reset password"]


def run_on_terminal(script):
    """Return the bytes of standard error, which is a terminal, and of standard output."""
    controller, terminal = pytest.importorskip("pty").openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
    process = subprocess.run(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=terminal, env=environment
    )
    os.close(terminal)
    output = b""
    with suppress(OSError):  # Linux reports the closed terminal as EIO
        while block := os.read(controller, 4096):
            output += block
    os.close(controller)
    assert process.returncode == 0, output
    return output, process.stdout


def test_command_draws_a_bar_with_an_estimate_and_leaves_plain_lines():
    pyte = pytest.importorskip("pyte")
    output, stdout = run_on_terminal(COMMAND_SCRIPT)
    assert ESCAPED_NAME.encode() in output
    assert b"25%, 01:" in output
    screen = pyte.Screen(80, 10)
    pyte.ByteStream(screen).feed(output)
    note, stage = [line.rstrip() for line in screen.display if line.strip()]
    assert (note, stage[:9], stdout) == ("Note: [bold]skipped", "Reading (", b"")
    assert not screen.cursor.hidden


def test_library_call_on_a_terminal_prints_nothing():
    assert run_on_terminal(SCRIPT) == (b"Note: [bold]skipped\r\n", b"")


def test_redirected_command_and_logger_get_plain_lines(tmp_path, cli, caplog):
    (tmp_path / "rows.csv").write_text("\n".join(["text", *TEXTS]))
    with caplog.at_level(logging.INFO, "textsom"):
        run = cli("build", tmp_path / "rows.csv", "-o", tmp_path / "c", "--segment-size", 2)
    for line in ("Reading", "Indexing", "  2 of 2", "Labelling the map and training the word map"):
        assert line in run.err.splitlines()
        assert line in caplog.messages
    assert "\x1b" not in run.err


def test_build_reports_each_stage_and_removes_its_bars(tmp_path, monkeypatch):
    finished: list[ProgressTask] = []

    class RecordingDisplay(ProgressDisplay):
        draw = clear = staticmethod(lambda *_: None)

        def remove_task(self, task):
            finished.append(task)
            super().remove_task(task)

    display = RecordingDisplay()
    monkeypatch.setattr("textsom.progress._select_display", lambda: display)
    (tmp_path / "files").mkdir()
    for index, text in enumerate(TEXTS):
        (tmp_path / f"files/{index}.txt").write_text(text)
    Collection.build(tmp_path / "files", tmp_path / "c", segment_size=2, encoder="lsi")
    totals = {task.description: task.total for task in finished}
    assert totals["Converting files"] == 3
    assert totals["0.txt"] == len(TEXTS[0])
    assert totals["Indexing"] == totals["Encoding the documents (lsi)"] == 2
    assert totals["Training the layers"] > 0
    assert display._tasks == []


def test_notebook_updates_one_escaped_output_and_clears_it(tmp_path):
    pytest.importorskip("ipykernel")
    from jupyter_client import KernelManager

    manager = KernelManager(transport="ipc", connection_file=str(tmp_path / "kernel.json"))
    manager.start_kernel()
    client, messages = manager.blocking_client(), []
    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        client.execute_interactive(SCRIPT, output_hook=messages.append, timeout=120)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    outputs = [(m["msg_type"], m["content"]["data"]) for m in messages if "data" in m["content"]]
    [html] = [data["text/html"] for kind, data in outputs if kind == "display_data"]
    assert "[red]&lt;b&gt;a\\x1b[2J.txt" in html
    assert "25%, 01:" in html
    assert outputs[-1] == ("update_display_data", {"text/plain": ""})
