"""What a recording lacks, as views and exports tell it; and joining, and --time."""

import os

import pytest
from conftest import ibsctl, records
from recordings import ALPHA, BETA, DATA, GAMMA, NAMES, access, column, lines, recording, report
from recordings import sample

SECOND = 10**9
START = SECOND  # of recording(), which ends two seconds later


def at(seconds):
    return START + int(seconds * SECOND)


def coverage(seconds, charged, sampled):
    times = {"cpu_time": int(charged * SECOND), "sampled_time": int(sampled * SECOND)}
    return {"type": "coverage", "source": "ibs-op", "time": at(seconds), "interval_ns": SECOND,
            **times}


def state(seconds, cpu, state, **fields):
    return {"type": "state", "source": "ibs-op", "cpu": cpu, "time": at(seconds), "state": state,
            **fields}


def whole(middle, end=None, **start):
    """Like recording(), with an end record that names its source."""
    start = {"type": "start", "source": "ibs-op", "unit": "cycles", "time": START, **start}
    end = {"type": "end", "source": "ibs-op", "time": at(2), **(end or {})}
    return lines([{"type": "hello", "protocol": 1}, start, *NAMES, *middle, end])


def notes(text, *flags):
    return report("functions", text, *flags)["notes"]


def test_coverage_is_the_ratio_of_the_sums():
    result = report("functions", whole([sample(ALPHA), coverage(1, 1, 1), coverage(2, 3, 0)]))
    assert result["coverage"] == 0.25
    assert result["notes"] == [
        "Coverage is only 25.0% of the 4.00 s of CPU time that was asked for, so shares may be "
        "skewed."
    ]


def test_coverage_just_short_of_good_is_not_rounded_up_to_it():
    text = whole([sample(ALPHA), coverage(1, 1, 0.9499)])
    (note,) = notes(text)
    assert note.startswith("Coverage is only 94.9%")
    assert "lost, coverage 94.9%" in ibsctl("report", "functions", input=text).stdout
    assert report("functions", text)["coverage"] == pytest.approx(0.9499)


def test_a_run_of_a_few_samples_is_told_to_be_too_short():
    (note,) = notes(whole([sample(ALPHA), coverage(1, 0.002, 0.001)]))
    assert note.startswith("There was only 2.0 ms of CPU time to sample, and coverage is 50.0%")


def test_good_coverage_is_shown_without_a_warning_and_never_exceeds_one():
    text = whole([sample(ALPHA), coverage(1, 1, 0.5), coverage(2, 1, 1.6)])
    assert report("functions", text)["coverage"] == 1 and notes(text) == []
    assert "0 lost, coverage 100.0%" in ibsctl("report", "functions", input=text).stdout
    assert "coverage is 100.0%" in ibsctl("export", "folded", input=text).stderr


@pytest.mark.parametrize("bursts, share", [(0.05, None), (0.5, "50%"), (7, "100%")])
def test_samples_of_short_bursts_get_a_note_although_coverage_is_full(bursts, share):
    second = {**coverage(1, 1, 1), "burst_time": int(bursts * SECOND)}
    said = [note.split()[0] for note in notes(whole([sample(ALPHA), second])) if "unevenly" in note]
    assert said == ([share] if share else [])


def test_coverage_is_absent_where_it_is_unknown():
    old, new = whole([sample(ALPHA)]), whole([sample(ALPHA), coverage(2, 1, 1)])
    idle = whole([sample(ALPHA), coverage(2, 0, 0)])
    for text in (old, idle, old + new, new + old):
        assert "coverage" not in report("functions", text)
    assert report("functions", new + new)["coverage"] == 1


EVERYTHING = [
    access(ALPHA, "load", DATA, time=at(0.1), branch={"taken": True}),
    state(0.25, 0, "paused", reason="other-owner", message="perf has the unit"),
    state(0.5, 1, "paused", reason="other-owner", message="perf has the unit"),
    state(0.75, 0, "running"),
    {"type": "lost", "source": "ibs-op", "count": 7, "reason": "slow-client"},
    state(1, 1, "running"),
    coverage(1, 1, 0.25),
    state(1.5, 3, "running", reason="throttled"),
    state(1.5, 2, "running", reason="silent"),
    access(BETA, "load", DATA, time=at(1.75)),
    coverage(2, 1, 1),
]
LACKING = whole(EVERYTHING, {"overruns": 11, "withheld": 12, "squashed": 13}, cpus_left_out=[4, 5])
SENTENCES = [
    "overage is only 62.5%",
    "was paused for 0.75 s on CPUs 0-1: perf has the unit",
    "was throttled for 0.50 s on CPU 3",
    "left out CPUs 4-5",
    "7 ibs-op samples were lost while recording: slow-client",
    "11 polls came too late",
    "12 samples were withheld",
    "13 tagged ops were squashed",
]


@pytest.mark.parametrize("view", ["functions", "lines", "tasks", "mem", "sharing", "branches"])
def test_every_view_has_a_sentence_for_each_lack(view):
    found = report(view, LACKING)["notes"]
    assert all(wanted in note for wanted, note in zip(SENTENCES, found))
    printed = " ".join(ibsctl("report", view, input=LACKING).stdout.split())
    assert [wanted for wanted in SENTENCES if wanted not in printed] == []


@pytest.mark.parametrize("kind", ["folded", "pprof", "perf"])
def test_every_export_has_them_on_standard_error(kind):
    told = ibsctl("export", kind, "-o", os.devnull, input=LACKING).stderr
    assert [wanted for wanted in SENTENCES if wanted not in told] == []


def test_the_summary_of_record_has_them_too():
    done = ibsctl("--backend", "sim:zen4,access-ns=300000", "record", "--count", 100)
    overruns = records(done.stdout, "end")[0]["overruns"]
    assert overruns > 1 and f"{overruns} polls came too late" in done.stderr


def test_a_pause_lasts_to_the_last_sample_of_a_recording_that_was_cut_short():
    text = whole([state(0.5, 1, "paused", reason="offline"), sample(ALPHA, time=at(1.5))])
    cut = text[: text.rindex('{"type":"end"')]
    assert notes(cut) == ["Sampling was paused for 1.00 s on CPU 1: offline."]
    assert notes(cut + text) == ["Sampling was paused for 2.50 s on CPU 1: offline."]


def test_the_cause_of_a_pause_stays_text():
    text = whole([sample(ALPHA), state(1, 0, "paused", reason="x", message="\x1b[2J%s\nforged")])
    assert "?[2J%s?forged" in ibsctl("report", "functions", "--width", 200, input=text).stdout
    assert "?[2J%s?forged" in ibsctl("export", "folded", input=text).stderr


def test_time_narrows_the_coverage_and_the_pauses_too():
    late = report("functions", LACKING, "--time", "1.25s-")
    assert (column(late, "symbol"), late["duration"]) == (["beta"], 0.75)
    assert (late["coverage"], late["lost"]) == (1, 0)
    assert not any("paused" in note for note in late["notes"])

    early = report("functions", LACKING, "--time", "0-400ms")
    assert (column(early, "symbol"), early["coverage"]) == (["alpha"], 0.25)
    assert "paused for 0.15 s on CPU 0:" in early["notes"][1]


TIMED = recording([sample(ip, time=at(n / 2)) for n, ip in enumerate([ALPHA, BETA, GAMMA])])


@pytest.mark.parametrize(
    "span, wanted",
    [
        ("0s-0.5s", ["alpha"]),
        ("500ms-1", ["beta"]),
        (" 0.5S - 1M ", ["beta", "gamma"]),
        ("-1s", ["alpha", "beta"]),
        ("1s-", ["gamma"]),
    ],
)
def test_time_includes_its_start_and_not_its_end(span, wanted):
    assert column(report("functions", TIMED, "--time", span), "symbol") == wanted
    folded = ibsctl("export", "folded", "--time", span, input=TIMED).stdout
    assert folded == "".join(f"app;{name} 1\n" for name in wanted)


@pytest.mark.parametrize("span", ["2s", "3s-2s", "1s-1s", "a-b", "1-2-3", "10%-20%", ""])
def test_a_wrong_time_is_refused(span):
    assert "--time" in ibsctl("report", "functions", "--time", span, input=TIMED, status=2).stderr


def test_a_time_past_the_end_says_so():
    done = ibsctl("report", "functions", "--time", "5s-", input=TIMED, status=1)
    assert "none of the 3 samples passes" in done.stderr


def test_repeated_inputs_are_joined_one_after_the_other(folder):
    first, second = folder / "first", folder / "second"
    first.write_text(TIMED.rstrip("\n"))
    second.write_text(recording([sample(BETA, time=at(0.5))]))
    both = ["-i", first, "-i", second]

    result = report("functions", None, *both)
    assert (result["used"], result["duration"], result["cut_short"]) == (4, 4, False)
    assert column(report("functions", None, *both, "--time", "2.5s-2.6s"), "symbol") == ["beta"]
    assert "app;beta 2\n" in ibsctl("export", "folded", *both).stdout
    assert "overwrite" in ibsctl("export", "folded", *both, "-o", second, status=2).stderr

    second.write_text(lines([sample(BETA)]) + "oops\n")
    assert f"{second}: line 2" in ibsctl("report", "functions", *both, status=1).stderr


def test_truncated_stacks_are_counted():
    stacks = [sample(ALPHA, stack=[hex(BETA + 1)], stack_truncated=True), sample(ALPHA, stack=[])]
    text = recording(stacks)
    assert report("functions", text)["stacks_truncated"] == 1
    assert "1 of 2 call stacks are truncated" in notes(text)[0]
    assert "1 of 2 call stacks are truncated" in ibsctl("export", "folded", input=text).stderr


def test_the_filters_of_every_joined_recording_are_told():
    slow = recording([sample(ALPHA)], parameters={"min_latency": 64})
    assert "64): faster loads are missing" in notes(slow + recording([sample(ALPHA)]))[0]
    calls = recording([sample(ALPHA)], parameters={"branches": ["call", "return"]})
    assert "--branches call,return" in notes(calls)[0]


def test_different_events_are_not_joined_in_silence():
    faults, misses = (
        recording([sample(ALPHA, "event")], source="event", unit="events", event=event)
        for event in ("page-faults", "cache-misses")
    )
    assert "event page-faults" in ibsctl("report", "functions", input=faults).stdout
    assert "shares mean little" in notes(faults + misses)[0]


def test_loads_and_stores_of_pebs_are_never_added_up():
    load = access(ALPHA, "load", DATA, kind="pebs")
    store = access(BETA, "store", DATA, kind="pebs", weight=1000)
    text = recording([load, store, store], source="pebs")

    assert column(report("functions", text), "symbol") == ["alpha"]
    assert "The 2 stores" in notes(text)[0]
    assert column(report("functions", text, "--op", "store"), "symbol") == ["beta"]
    done = ibsctl("export", "folded", input=text)
    assert done.stdout == "app;alpha 1\n" and "left out 2 stores" in done.stderr

    ops = recording([access(ALPHA, "load", DATA), access(BETA, "store", DATA)])
    assert column(report("functions", ops), "share") == [0.5, 0.5]
