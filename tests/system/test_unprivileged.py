"""An ordinary user profiles their own program with no service, where perf could."""

import json
import os
import pathlib
import re
import shutil
import subprocess

import pytest
from conftest import IBSCTL, IBSD, ibsctl, needs_root, records
from shared_host import samples_by_pid, samples_of
from workloads import TRIAL, WORKLOAD, functions

pytestmark = needs_root
USER = {"user": 64090, "group": 64090, "extra_groups": []}
CPUS = os.sched_getaffinity(0)
PARANOID = int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text())


@pytest.fixture
def record(folder):
    if PARANOID not in (1, 2):
        pytest.skip("needs perf_event_paranoid to allow a user's own processes, and no others")
    for program in (IBSCTL, IBSD, WORKLOAD):
        shutil.copy(program, folder)

    def run(*arguments, status=0):
        command = ["./ibsctl", "--backend", "kernel", "record", *map(str, arguments)]
        done = subprocess.run(command, cwd=folder, **USER, **TRIAL)
        assert done.returncode == status, done.stderr
        return done

    return run


def test_a_command_and_its_children(record):
    recording = record("--", "sh", "-c", "./workload spin 200; ./workload spin 200").stdout
    assert sorted(samples_by_pid(recording).values())[-2] > 100
    assert functions(recording)["hot_loop"] > 0.9
    assert json.loads(ibsctl("report", "functions", "--json", input=recording).stdout)["coverage"]
    if PARANOID == 2:
        assert records(recording, "start")[0]["parameters"]["mode"] == "user"


@pytest.mark.parametrize("turn_us, warned", [(10, True), (1000, False)])
def test_threads_that_run_for_microseconds_get_a_warning(record, turn_us, warned):
    done = record("--source", "clock", "--count", 400, "--", "./workload", "twins", turn_us)
    assert ("only microseconds" in done.stderr) == warned


def test_call_stacks(record):
    recording = record("--call-graph", "--", "./workload", "spin", 200).stdout
    stacks = ibsctl("export", "folded", input=recording).stdout
    assert re.search(r"__libc_start_main.*;main;.*hot_loop", stacks)


def test_time_on_another_cpu_adds_no_weight(record):
    spins = "; ".join(f"taskset -c {cpu} ./workload spin 40" for cpu in sorted(CPUS)[:2])
    # The daemon compares each event's running time with its enabled time once a second.
    recording = record("--source", "clock", "--", "sh", "-c", f"{spins}; sleep 1.2; {spins}").stdout
    assert {s["weight"] / s["period"] for s in records(recording, "clock")} == {1}


def test_all_threads_of_a_running_process(record, folder):
    command = [folder / "workload", "thread", "second", "phases", "1000"]
    with subprocess.Popen(command, **USER) as process:
        try:
            recording = record("--pid", process.pid, "--count", 300).stdout
        finally:
            process.kill()
    assert {s["comm"] for s in samples_of(records(recording))} == {"workload", "second"}


@pytest.mark.parametrize("arguments", [[], ["--pid", 1], ["--cpu", 0]])
def test_what_needs_privilege_names_the_cure(record, arguments):
    assert "run as root" in record(*arguments, "--count", 1, status=1).stderr
