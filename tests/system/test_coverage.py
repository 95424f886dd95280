"""Each way to lose samples lowers the coverage that is reported by about what was lost."""

import json
import os
import signal

import pytest
from conftest import ibsctl, records, wait_for
from host import status_of, with_file
from shared_host import go_on, until_waiting
from workloads import CPU, ON_CPU

pytestmark = pytest.mark.live


def report_of(recording):
    return json.loads(ibsctl("report", "functions", "--json", input=recording).stdout)


def assert_reported(report, coverage, words=""):
    assert report["coverage"] == pytest.approx(coverage, abs=0.07)
    assert words in " ".join(report["notes"])


def finish(client):
    client.call("unsubscribe", subscription=1)
    client.until("end")
    lines = (json.dumps(record) for record in client.seen if record["type"] != "reply")
    return report_of("\n".join(lines) + "\n")


def two_parts(host, first_ms, second_ms, **parameters):
    """A program that runs for so long at each of two calls of go_on(), and its subscriber."""
    steps = ["wait", "-", "spin", first_ms, "wait", "-", "spin", second_ms, "wait", "-"]
    process = host.start(*ON_CPU, host.workload, *steps)
    until_waiting(process)
    client = host.connect()
    client.call("subscribe", pid=process.pid, **parameters)
    return process, client


@pytest.mark.parametrize("member", [False, True], ids=["root", "member"])
@pytest.mark.parametrize("scope", [[], ["--cpu", CPU]], ids=["tasks", "cpu"])
def test_nothing_lost_is_full_coverage(shared_host, member, scope):
    host = shared_host()
    command = [*ON_CPU, host.workload, "spin", 300, "forks", 50]
    assert report_of(host.record(*scope, "--", *command, member=member))["coverage"] > 0.95


@pytest.mark.parametrize("scope, member", [("command", False), ("command", True), ("pid", False)])
def test_a_task_that_wakes_an_idle_cpu_for_microseconds_is_covered(shared_host, scope, member):
    """In a guest, the CPUs' timers miss from a tenth to three quarters of it."""
    host = shared_host()
    command = [host.workload, "rally", 10**9]
    tasks = ["--pid", host.start(*command).pid] if scope == "pid" else ["--", *command]
    recording = host.record("--source", "clock", "--duration", 2.7, *tasks, member=member)
    # Time that the hypervisor takes can spoil a second, but hardly all.
    seconds = [r for r in records(recording, "coverage") if r["interval_ns"] > 5e8]
    assert max(r["sampled_time"] / r["cpu_time"] for r in seconds) > 0.93


@pytest.mark.parametrize("scope", [[], ["--cpu", CPU]], ids=["pid", "cpu"])
@pytest.mark.parametrize("work, warned", [(["twins", 2], True), (["twins", 1000], False)])
def test_threads_that_run_for_microseconds_get_a_warning(shared_host, scope, work, warned):
    host = shared_host()
    process = host.start(*ON_CPU, host.workload, *work)
    scope = scope or ["--pid", process.pid]
    recording = host.record("--source", "clock", "--duration", 0.5, *scope)
    assert ("only microseconds" in " ".join(report_of(recording)["notes"])) == warned


def test_cpu_time_still_counts_after_an_exec_that_gains_privilege(shared_host):
    host = shared_host()
    script = f"read go; exec {host.setuid_workload()} spin 1500 wait -"
    process = host.start("sh", "-c", script, member=True)
    until_waiting(process)
    client = host.connect()
    client.call("subscribe", source="clock", pid=process.pid, rate=10000)
    host.daemon.process.send_signal(signal.SIGSTOP)
    try:
        process.stdin.write(b"\n")
        process.stdin.flush()
        wait_for(lambda: status_of(process.pid, "Name") == "setuid")
        until_waiting(process)
    finally:
        host.daemon.process.send_signal(signal.SIGCONT)
    finish(client)
    charged = sum(record["cpu_time"] for record in client.all("coverage"))
    assert charged >= 1.5e9 > sum(sample["weight"] for sample in client.all("clock"))


def test_a_pause(shared_host):
    host = shared_host("timer")
    process, client = two_parts(host, 400, 600)
    go_on(process)
    host.daemon.process.send_signal(signal.SIGUSR1)
    client.until("state")
    go_on(process)
    assert_reported(finish(client), 0.4, "paused")


def test_a_ring_that_overflows(shared_host):
    host = shared_host()
    process, client = two_parts(host, 200, 1300, source="clock", rate=8000)
    go_on(process)
    host.daemon.process.send_signal(signal.SIGSTOP)
    try:
        go_on(process)
    finally:
        host.daemon.process.send_signal(signal.SIGCONT)
    report = finish(client)
    assert len(client.all("clock")) < 11000
    assert_reported(report, len(client.all("clock")) / 12000, "lost")


def test_a_client_that_reads_too_slowly(shared_host):
    host = shared_host()
    process, client = two_parts(host, 1, 2000, source="clock", rate=50000)
    go_on(process)
    go_on(process)
    report = finish(client)
    delivered = sum(sample["weight"] for sample in client.all("clock")) / 2e9
    assert delivered < 0.8
    assert_reported(report, delivered, "slow-client")


def test_samples_that_are_withheld(shared_host):
    host = shared_host()
    script = f"{host.workload} spin 200; {host.setuid_workload()} spin 600"
    recording = host.record("--source", "clock", "--", "sh", "-c", script, member=True)
    assert_reported(report_of(recording), 0.25, "withheld")


def test_a_cpu_that_is_left_out(shared_host, folder):
    host = shared_host(prefix=with_file(folder, "/sys/devices/system/cpu/isolated", f"{CPU}\n"))
    other = min(os.sched_getaffinity(0))
    script = f"taskset -c {other} $0 spin 200; taskset -c {CPU} $0 spin 600"
    recording = host.record("--source", "clock", "--", "sh", "-c", script, host.workload)
    assert_reported(report_of(recording), 0.25, f"CPU {CPU}")
