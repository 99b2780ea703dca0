"""--stats."""


def test_calls_errors_waits_and_gofer_trips_are_counted(sandbox):
    script = """
import os, time
for i in range(25): os.mkdir(f"folder{i}")
for _ in range(7): os.getpgrp()
try: os.mkdir("folder0")
except FileExistsError: pass
time.sleep(0.05)
"""
    done = sandbox.python(script, options=["--stats", "--write", "."], check=True)
    header, *lines = (line.split() for line in done.stderr.splitlines())
    rows = {line[0]: dict(zip(header[1:], map(float, line[1:]), strict=True)) for line in lines}
    assert done.stdout == ""
    assert (rows["mkdir"]["calls"], rows["mkdir"]["errors"]) == (26, 1)
    assert rows["mkdir"]["gofer_calls"] >= 25
    assert (rows["getpgrp"]["calls"], rows["getpgrp"]["gofer_calls"]) == (7, 0)
    assert rows["clock_nanosleep"]["waiting_ms"] > 0
    assert rows.pop("total")["calls"] == sum(row["calls"] for row in rows.values())


def test_calls_that_a_stub_could_answer_are_counted_too(sandbox):
    script = "import os\nfor _ in range(500): os.getpid(), os.path.exists('/usr/absent')"
    done = sandbox.python(script, options=["--stats"], check=True)
    rows = {name: counts for name, *counts in map(str.split, done.stderr.splitlines())}
    assert int(rows["getpid"][0]) >= 500
    assert sum(int(rows[name][1]) for name in ["stat", "newfstatat"] if name in rows) >= 500
