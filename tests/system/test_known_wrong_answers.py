"""Wrong numbers and useless exports that other profilers have given, from register to output."""

import json
import re

import pytest
from conftest import ibsctl, records
from recordings import column, lines, report, simulate

JUNK = "0xffffdead"  # how the simulator's invalid addresses begin
PARTS = ("retiring", "bad_speculation", "frontend_bound", "backend_bound")


def test_topdown_shares_of_many_intervals_and_cpus_add_up_to_one():
    flags = ["--source", "topdown", "--interval", "10ms", "--count", 30]
    text = ibsctl("--backend", "sim:spr,cpus=4", "stat", *flags).stdout
    rows, whole_run = text.split(" slots in ")
    shares = re.findall(r"^  (\w[\w ]*?) +([\d.]+)%", whole_run, re.M)
    assert [name.replace(" ", "_") for name, _ in shares] == list(PARTS)
    assert sum(float(share) for _, share in shares) == pytest.approx(100, abs=1)

    intervals = [re.findall(r"([\d.]+)%", row) for row in rows.splitlines() if " all " in row]
    sums = [sum(map(float, interval)) for interval in intervals if interval]
    assert sums and sums == pytest.approx([100] * len(sums), abs=2)


@pytest.mark.parametrize("model", ["zen2", "zen4"])
def test_address_without_its_valid_bit_reaches_no_view_or_export(model):
    text = simulate(model, "ibs-op", 3000, "--raw")
    samples = records(text, "ibs-op")
    assert any(value.startswith(JUNK) for sample in samples for value in sample["raw"].values())
    assert JUNK not in lines({**sample, "raw": None} for sample in samples)

    for view in ("functions", "mem", "sharing", "branches"):
        result = report(view, text)
        assert result["rows"] and JUNK not in json.dumps(result)
    assert set(column(report("functions", text), "object")) <= {"[simulated]", "[kernel]"}
    assert JUNK[2:] not in ibsctl("export", "bolt", input=text).stdout


@pytest.mark.parametrize("model, trusted", [("zen3", False), ("zen4", True)])
def test_field_that_an_erratum_spoils_stays_in_raw_and_out_of_the_view(model, trusted):
    """Erratum 1238: bit 51 of the fetch control doesn't tell i-cache misses on Milan."""
    text = simulate(model, "ibs-fetch", 1000, "--raw")
    samples = records(text, "ibs-fetch")
    assert any(int(sample["raw"]["IBS_FETCH_CTL"], 16) >> 51 & 1 for sample in samples)
    assert any("icache_miss" in sample for sample in samples) == trusted

    result = report("fetch", text)
    assert ("icache_miss_rate" in result["rows"][0]) == trusted
    assert any("doesn't tell i-cache" in note for note in result["notes"]) != trusted


@pytest.mark.parametrize(
    "model, recorder",
    [
        ("zen3", None),
        ("zen4", "AMD LBR v2, 16 entries"),
        ("hsw", "Intel model-specific LBR, 16 entries"),
        ("skx", "Intel model-specific LBR, 32 entries"),
        ("spr", "Intel architectural LBR, 32 entries"),
    ],
)
def test_list_says_which_branch_recorder_the_cpu_has(model, recorder):
    command = ["--backend", f"sim:{model}", "list"]
    assert json.loads(ibsctl(*command, "--json").stdout).get("branch_recorder") == recorder
    assert (recorder or "the CPU has no LBR") in ibsctl(*command).stdout


def test_zen4_branch_records_make_a_profile_and_are_counted():
    text = simulate("zen4", "lbr", 300)
    stacks = [sample["branches"] for sample in records(text, "lbr")]
    done = ibsctl("export", "bolt", input=text)
    rows = [line.split() for line in done.stdout.splitlines()]
    assert f"exported {len(stacks)} samples" in done.stderr

    # Read in the wrong order, a stack's ranges would run backwards and be dropped.
    branches = sum(int(row[3]) for row in rows if row[0] == "B")
    ranges = sum(int(row[3]) for row in rows if row[0] in "Ff")
    assert branches == sum(map(len, stacks)) > 0
    assert ranges > 0.8 * (branches - len(stacks))


def test_recorder_that_ended_early_still_gives_a_flame_graph():
    text = simulate("zen4", "ibs-op", 500)
    last = text.rindex('{"type":"ibs-op"')
    done = ibsctl("export", "folded", input=text[: last + 40])
    stacks = done.stdout.splitlines()
    weights = [re.fullmatch(r"\[simulated\];.+ (\d+)", stack)[1] for stack in stacks]
    kept = [sample for sample in records(text[:last], "ibs-op") if "ip" in sample]
    assert sum(map(int, weights)) == sum(sample["weight"] for sample in kept) > 0
    assert "cut short" in done.stderr
