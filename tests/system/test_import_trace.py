"""ibsctl import of register traces."""

import pytest
from conftest import SOURCE, ibsctl, records

VERSION_1 = (SOURCE / "tests/system/inputs/version-1.trace").read_text()
REPLAY_TESTS = sorted((SOURCE / "tests/traces").glob("*.trace"))
SOURCES = ("ibs-op", "ibs-fetch", "lbr")

# What the daemon adds to the registers. A trace's time is that of the read.
NOT_IN_A_TRACE = ("time", "pid", "tid", "comm", "attribution")


def imported(trace, status=0):
    return ibsctl("import", "-", input=trace, status=status)


def samples(text):
    return [record for record in records(text) if record["type"] in SOURCES]


def from_registers(sample):
    return {key: value for key, value in sample.items() if key not in NOT_IN_A_TRACE}


def test_a_trace_of_version_1():
    """The values are those that the daemon streamed as it wrote the trace."""
    text = ibsctl("import", SOURCE / "tests/system/inputs/version-1.trace").stdout
    assert records(text)[0]["processor"]["family"] == 25
    assert [start["unit"] for start in records(text, "start")] == ["cycles", "fetches", "cycles"]
    assert [end["samples"] for end in records(text, "end")] == [3, 4, 1]
    assert {sample["origin"] for sample in samples(text)} == {"simulated"}

    op, fetch, stack = (records(text, source)[0] for source in SOURCES)
    assert (op["ip"], op["period"], op["tag_to_retire"]) == ("0x555555401114", 12053953, 342)
    mem = op["mem"]
    assert (mem["addr"], mem["level"], mem["latency"]) == ("0x7f0035fc1e00", "dram", 328)
    assert (fetch["phys"], fetch["latency"], fetch["weight"]) == ("0x100000130c", 9, 1048400)
    assert len(stack["branches"]) == 15 and stack["ip"] == "0x555555401008"
    assert stack["branches"][1] == {
        "from": "0x555555418040",
        "to": "0x555555401042",
        "mispredicted": False,
    }
    assert "dram" in ibsctl("report", "mem", input=text).stdout


def test_another_drivers_accesses_make_no_difference():
    other = []
    for line in VERSION_1.splitlines():
        if " write " in line or " gate " in line or line.endswith("note poll"):
            other += ["0 read 0x1234 EIO", "0 note something new"]
        else:
            other.append(line + (" colour=green" if " note " in line else ""))
    assert imported("\n".join(other) + "\n").stdout == imported(VERSION_1).stdout


def test_a_trace_that_an_editor_saved():
    mangled = "\ufeff" + VERSION_1.upper().replace("\n", " \r\n\r\n")
    assert imported(mangled).stdout == imported(VERSION_1).stdout


@pytest.mark.parametrize(
    "cpu, source, flags, unit",
    [
        ("zen2", "ibs-op", [], "cycles"),
        ("zen4", "ibs-op", ["--raw", "--count-by", "ops"], "ops"),
        ("ctl2", "ibs-op", ["--period", 200000], "cycles"),
        ("zen3", "ibs-fetch", [], "fetches"),
        ("zen4", "lbr", [], "cycles"),
        ("spr", "lbr", ["--branches", "cond"], "cycles"),
    ],
)
def test_the_samples_are_those_of_the_recording(cpu, source, flags, unit, folder):
    backend = ["--backend", f"sim:{cpu}", "--trace", folder / "trace"]
    live = ibsctl(*backend, "record", "--source", source, "--cpu", 1, "--count", 50, *flags).stdout
    text = ibsctl("import", folder / "trace").stdout

    expected = [from_registers(sample) for sample in samples(live)]
    assert [from_registers(sample) for sample in samples(text)[:50]] == expected
    assert records(text, "start")[0]["unit"] == records(live, "start")[0]["unit"] == unit


@pytest.mark.parametrize("path", REPLAY_TESTS, ids=lambda p: p.stem)
def test_every_sample_of_the_replay_tests_is_accounted_for(path):
    noted = sum(path.read_text().count(f" note sample {source} ") for source in SOURCES)
    done = ibsctl("import", path, status=0 if noted else 1)
    ends = records(done.stdout, "end")
    assert sum(end["samples"] + end["filtered"] + end["self"] for end in ends) == noted
    assert noted or "no samples" in done.stderr


def test_a_change_of_unit_is_a_new_start():
    switch = "0 note set ibs-op rate=50 ops=1\n0 note sample ibs-op"
    head, _, tail = VERSION_1.rpartition("0 note sample ibs-op")
    starts = records(imported(head + switch + tail).stdout, "start")
    assert [start["unit"] for start in starts if start["source"] == "ibs-op"] == ["cycles", "ops"]


def test_a_trace_that_was_cut_short():
    done = imported(VERSION_1[: VERSION_1.index("0 note sample ibs-fetch") + 30])
    assert len(samples(done.stdout)) == 3 and "cut short" in done.stderr
    assert "cut short" in ibsctl("report", "functions", input=done.stdout).stderr


def without(word):
    return "".join(line for line in VERSION_1.splitlines(keepends=True) if word not in line)


@pytest.mark.parametrize(
    "trace, cause",
    [
        (without(" cpuid "), "lacks the cpuid and read lines"),
        (without(" read "), "lacks the cpuid and read lines"),
        (VERSION_1.replace("branch from=", "branch form="), "is incomplete"),
        (VERSION_1.replace("origin", "oops"), "line 4"),
        (VERSION_1.replace("ibsd-trace 1", "ibsd-trace 999"), "upgrade"),
        (without(" note sample "), "no samples"),
        (without(" note sample ").replace("note poll", "note sample cha"), "counts and no samples"),
    ],
    ids=range(7),
)
def test_a_trace_that_cant_be_used(trace, cause):
    assert cause in imported(trace, status=1).stderr
