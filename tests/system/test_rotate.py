"""record --rotate writes pieces that are each whole, and that together lack nothing."""

import collections
import subprocess

import pytest
from call_stacks import build
from conftest import IBSCTL, ibsctl, needs_root, records, wait_for

SIM = ["--backend", "sim:zen4,cpus=2"]


def pieces_in(folder):
    return sorted(folder.glob("app-*"))


def read_whole(piece, source):
    found = records(piece.read_text())
    kinds = collections.Counter(record["type"] for record in found)
    assert [found[0]["type"], found[1]["type"], found[-1]["type"]] == ["hello", "start", "end"]
    assert kinds["hello"] == kinds["start"] == kinds["end"] == 1
    assert found[-1]["samples"] == kinds[source]
    return found


def weights(found, source):
    return {(r["cpu"], r["time"]): r["weight"] for r in found if r["type"] == source}


@pytest.mark.parametrize(
    "backend, source",
    [("sim:zen4,cpus=2", "ibs-op"), pytest.param("kernel", "clock", marks=needs_root)],
)
def test_pieces_add_up_to_one_recording_beside_them(start_daemon, start, folder, backend, source):
    daemon = start_daemon(backend)
    flags = ["--source", source, "--rate", 500]
    if source == "clock":
        flags += ["--call-graph", "--pid", start(build(folder / "spin"), "plain").pid]
    record = ["--socket", daemon.path, "record", *flags]

    whole = folder / "whole.jsonl"
    with subprocess.Popen([IBSCTL, *map(str, record), "--no-names", "-o", whole]) as beside:
        try:
            wait_for(lambda: whole.exists() and f'"type":"{source}"' in whole.read_text())
            done = ibsctl(*record, "--rotate", "100ms", "--count", 400, "-o", folder / "app.jsonl")
        finally:
            beside.terminate()

    pieces = [read_whole(piece, source) for piece in pieces_in(folder)]
    assert len(pieces) > 2 and not (folder / "app.jsonl").exists()
    assert [piece[-1]["reason"] for piece in pieces] == ["rotate"] * (len(pieces) - 1) + ["count"]
    assert sum(piece[-1]["samples"] for piece in pieces) == 400 and "400 " in done.stderr

    ours = weights([record for piece in pieces for record in piece], source)
    theirs = weights(records(whole.read_text()), source)
    assert len(ours) == 400
    for cpu in {cpu for cpu, _ in ours}:
        times = [time for on, time in ours if on == cpu]
        during = {k: w for k, w in theirs.items() if k[0] == cpu and times[0] <= k[1] <= times[-1]}
        assert {key: weight for key, weight in ours.items() if key[0] == cpu} == during


@needs_root
def test_each_piece_has_its_own_names(folder):
    program = build(folder / "spin")
    flags = ["--call-graph", "--rotate", "200ms", "-o", folder / "app.jsonl.zst"]
    ibsctl("--backend", "kernel", "record", *flags, "--", program, "plain", 700)
    program.unlink()

    assert len(pieces := pieces_in(folder)) >= 3
    for piece in pieces[1:-1]:
        assert piece.name.endswith("Z.jsonl.zst")
        assert ";main;spin" in ibsctl("export", "folded", "-i", piece).stdout


@needs_root
def test_later_pieces_have_the_names_that_a_first_one_would(folder):
    """Their files were parsed for an earlier piece, and the kernel's symbols too."""
    flags = ["--call-graph", "--rotate", "200ms", "-o", folder / "app.jsonl"]
    program = build(folder / "spin", "-g")
    ibsctl("--backend", "kernel", "record", *flags, "--", program, "system_call", 500)

    last = pieces_in(folder)[-2]
    lines = last.read_text().splitlines(keepends=True)
    bare = [line for line in lines if records(line)[0]["type"] not in ("object", "names", "lines")]
    expected = ibsctl("export", "folded", input="".join(bare)).stdout
    program.unlink()
    assert last != pieces_in(folder)[0] and ";with_system_call;" in expected
    assert ibsctl("export", "folded", "-i", last).stdout == expected
    assert "do_syscall_64" in last.read_text()


@needs_root
def test_stacks_that_are_gathered_at_a_low_rate_come_whole(start_daemon, start, folder):
    """The daemon takes a process that was there before it for an old one."""
    program = start(build(folder / "spin"), "plain")
    flags = ["--source", "clock", "--call-graph", "--pid", program.pid, "--no-names"]
    flags += ["--rate", 20, "--rotate", "1s", "--duration", "3.5", "-o", folder / "app.jsonl"]
    ibsctl("--socket", start_daemon("kernel").path, "record", *flags)

    pieces = [read_whole(piece, "clock") for piece in pieces_in(folder)]
    assert pieces[-1][-1]["lost"] == 0 and any(piece[-1]["samples"] for piece in pieces[1:-1])
    samples = [record for piece in pieces for record in piece if record["type"] == "clock"]
    assert all(sample["stack"] and "stack_truncated" not in sample for sample in samples)


@needs_root
def test_samples_at_a_low_rate_are_in_the_piece_whose_coverage_needs_them(folder):
    flags = ["--source", "clock", "--rate", 99, "--rotate", "200ms", "-o", folder / "app.jsonl"]
    spin = [build(folder / "spin"), "plain", 2000]
    ibsctl("--backend", "kernel", "record", "--no-names", *flags, "--", *spin)

    pieces = [read_whole(piece, "clock") for piece in pieces_in(folder)]
    late = [r["time"] < piece[1]["time"] for piece in pieces for r in piece if r["type"] == "clock"]
    assert len(pieces) >= 5 and sum(late) < len(late) / 4


def test_keep_deletes_the_oldest_pieces_and_nothing_else(folder):
    strangers = ["app.jsonl", "app-old.jsonl", "app-20200101T000000.000Z.jsonl.bak", "other.jsonl"]
    earlier, from_a_fast_clock = "app-20200101T000000.000Z.jsonl", "app-29990101T000000.007Z.jsonl"
    for name in *strangers, earlier, from_a_fast_clock:
        (folder / name).touch()
    flags = ["--rotate", "100ms", "--keep", 2, "--duration", "0.65", "-o", folder / "app.jsonl"]
    ibsctl(*SIM, "record", "--no-names", *flags)

    kept = sorted({path.name for path in folder.iterdir()} - set(strangers))
    assert all((folder / name).exists() for name in strangers)
    assert [read_whole(folder / n, "ibs-op")[-1]["reason"] for n in kept] == ["rotate", "duration"]


def test_a_pause_is_told_again_in_each_piece(folder):
    flags = ["--rotate", "100ms", "--duration", "0.5", "-o", folder / "app.jsonl"]
    ibsctl("--backend", "sim:zen4,cpus=2,perf-op=1", "record", "--source", "ibs-op", *flags)
    for piece in pieces_in(folder)[1:]:
        states = records(piece.read_text(), "state")
        assert [(state["cpu"], state["state"]) for state in states] == [(1, "paused")]
    assert len(pieces_in(folder)) > 1


@pytest.mark.parametrize(
    "flags, cure",
    [
        (["--rotate", "1s"], "needs -o"),
        (["--rotate", "1s", "-o", "/dev/null"], "needs -o"),
        (["--keep", "3", "-o", "app.jsonl"], "needs --rotate"),
        (["--rotate", "1s", "--keep", "0", "-o", "app.jsonl"], "--keep"),
        (["--rotate", "1ms", "-o", "app.jsonl"], "rotate"),
    ],
)
def test_flags_that_make_no_sense_are_refused(folder, flags, cure):
    assert cure in ibsctl(*SIM, "record", *flags, status=2, cwd=folder).stderr
    assert list(folder.iterdir()) == []
