"""Whether profiles are right, and whether clients are kept apart."""

import collections
import contextlib
import json
import pathlib
import random
import re
import shutil
import subprocess
import threading
import time

import meter
from conftest import lost_to_delay, records
from host import GROUP_FILE, with_file
from meter import IBSCTL, judge, show
from shared_host import AS_MEMBER, SharedHost
from test_isolation import act_at_random

SOURCES = sorted((pathlib.Path(__file__).resolve().parents[2] / "src/sim").glob("*.c"))
RATE = 4000
WORK_US = 10


@contextlib.contextmanager
def shared_daemon():
    with meter.scratch() as folder:
        folder.chmod(0o777)
        daemon = meter.Daemon(folder, "auto", prefix=with_file(folder, "/etc/group", GROUP_FILE))
        try:
            yield SharedHost(folder, daemon)
        finally:
            daemon.stop()


def scripts(host):
    shutil.copytree(SOURCES[0].parents[2] / "include", host.folder / "include")
    shutil.copytree(SOURCES[0].parent, host.folder / "sim")
    flags = meter.output_of("pkg-config", "--cflags", "glib-2.0").strip()
    redis = "redis-server --port 0 --unixsocket r.sock --save '' >/dev/null"
    pipe = "perf bench sched pipe -l 200000 >/dev/null"
    return {
        "redis": f"""{redis} & until [ -S r.sock ]; do sleep 0.05; done
            redis-benchmark -s r.sock -t set,get -n 1500000 -P 4 -q >/dev/null; kill $!; wait""",
        "build": f"""ls sim/*.c sim/*.c |
            xargs -P2 -n1 cc -O2 -D_GNU_SOURCE -Iinclude {flags} -c -o /dev/null""",
        "ping-pong on one CPU": f"taskset -c {meter.CPU} {pipe}",
        "ping-pong on two, 20 µs a turn": f"timeout 3 {host.workload} twins 20 || true",
        "ping-pong on two, no work": pipe,
    }


def shares_by_perf(path, mode):
    text = meter.output_of("perf", "script", "-f", "-i", path, "-F", "comm,ip,dso")
    rows = re.findall(r"^\s*(.+?) +([0-9a-f]+) \((.*)\)$", text, re.M)
    counts = collections.Counter(
        "[kernel]" if len(ip) == 16 else pathlib.Path(dso).name
        for _, ip, dso in rows if mode == "all" or len(ip) < 16
    )
    return {name: count / sum(counts.values()) for name, count in counts.items()}


def shares_by_ibsd(path):
    """Also returns the coverage."""
    report = json.loads(meter.output_of(IBSCTL, "report", "functions", "--json", "--limit", "all",
                                        "-i", path))
    shares = collections.Counter()
    for row in report["rows"]:
        shares[pathlib.Path(row["object"]).name] += row["share"]
    return shares, report["coverage"]


def compare(host, script, member):
    """Both profile one run. The outer one, ibsd, leaves out perf's own process."""
    identity, mode = (AS_MEMBER, "user") if member else ({}, "all")
    name = host.folder / f"{mode}-{time.monotonic_ns()}"
    command = [host.ibsctl, "--socket", host.daemon.path, "record", "--source", "clock", "--rate",
               RATE, "--no-names", "-o", f"{name}.jsonl", "--", "perf", "record", "-q", "-N", "-B",
               "-e", "cpu-clock:u" if member else "cpu-clock", "-F", RATE - 39, "-o", name, "--",
               "sh", "-c", script]
    subprocess.run([*map(str, command)], cwd=host.folder, check=True, capture_output=True,
                   **identity)

    lines = pathlib.Path(f"{name}.jsonl").read_text().splitlines(keepends=True)
    perf = f'"pid":{json.loads(lines[1])["parameters"]["pid"]},'
    kept = [line for line in lines if perf not in line or '"ip":' not in line]
    pathlib.Path(f"{name}.kept").write_text("".join(kept))
    ours, coverage = shares_by_ibsd(f"{name}.kept")
    theirs = shares_by_perf(name, mode)
    gap = max(abs(ours[key] - theirs.get(key, 0)) for key in {*ours, *theirs})
    maps = sum(len(line) for line in lines if line.startswith('{"type":"map"'))
    return 100 * gap, 100 * coverage, 100 * maps / sum(map(len, lines))


def coverage_alone(host, script, member):
    """perf's timers make each context switch longer, which changes what ours find."""
    recording = host.record("--source", "clock", "--rate", RATE, "--", "sh", "-c", script,
                            member=member)
    seconds = records(recording, "coverage")
    return 100 * sum(r["sampled_time"] for r in seconds) / sum(r["cpu_time"] for r in seconds)


def agreement():
    """Each object's share beside perf's for the same user and the same run"""
    with shared_daemon() as host:
        for name, script in scripts(host).items():
            for who in "root", "member":
                gap, coverage, maps = compare(host, script, who == "member")
                show(f"{name}, {who}: largest difference", [gap], "points")
                show(f"{name}, {who}: coverage", [coverage], "%")
                show(f"{name}, {who}: coverage without perf",
                     [coverage_alone(host, script, who == "member")], "%")
                show(f"{name}, {who}: maps, of the bytes", [maps], "%")
                judge("2 points, 95% and half", gap <= 2 and coverage > 95 and maps < 50)


def turns_and_time(pid):
    """A relay reads once in each turn."""
    reads = re.search(r"syscr: (\d+)", pathlib.Path(f"/proc/{pid}/io").read_text())[1]
    return int(reads), int(pathlib.Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def sample_with_ibsd(host, pid):
    path = host.folder / "bursts.jsonl"
    host.record("--source", "clock", "--rate", RATE, "--no-names", "--pid", pid, "--duration", 2,
                "-o", path)
    return shares_by_ibsd(path)[0]


def sample_with_perf(host, pid):
    path = host.folder / "bursts.data"
    meter.output_of("perf", "record", "-qNB", "-e", "cpu-clock", "-F", RATE, "-p", pid, "-o", path,
                    "--", "sleep", 2)
    return shares_by_perf(path, "all")


def share_of_work(host, sample):
    """As sampled, and in truth. The work is a loop that reads the clock in the vDSO."""
    relay = host.start(host.workload, "twins", WORK_US)
    before = turns_and_time(relay.pid)
    shares = sample(host, relay.pid)
    turns, ns = (now - then for now, then in zip(turns_and_time(relay.pid), before))
    relay.kill()
    return shares.get("workload", 0) + shares.get("[vdso]", 0), turns * WORK_US * 1000 / ns


def bursts():
    """How far a timer is from the truth, on a thread that works for 10 µs between two sleeps"""
    with shared_daemon() as host:
        for who, sample in ("ibsd", sample_with_ibsd), ("perf", sample_with_perf):
            runs = [share_of_work(host, sample) for _ in range(meter.RUNS)]
            show(f"{who}: the work's true share", [100 * true for _, true in runs], "%")
            show(f"{who}: error", [100 * (found - true) for found, true in runs], "points")


def answer_times(client, seconds):
    times, end = [], time.monotonic() + seconds
    while (began := time.monotonic()) < end:
        client.call("status")
        times.append(1000 * (time.monotonic() - began))
        time.sleep(0.01)
    return times


def isolation():
    """Root's wait for an answer, alone and beside a member that does random things"""
    with shared_daemon() as host:
        recorder = host.connect()
        recorder.call("subscribe")
        alone = answer_times(host.connect(), 1)
        stop = threading.Event()
        clients = [host.connect(member=True) for _ in range(64)]
        other = threading.Thread(target=act_at_random, args=(clients, random.Random(1), stop))
        other.start()
        program = host.start(host.workload, "mappings", 60000, "spin", 2000, member=True)
        beside = answer_times(host.connect(), 3)
        stop.set()
        other.join()
        program.communicate()
        recorder.call("unsubscribe", subscription=1)
        recorder.until("end")
        show("alone", alone, "ms")
        show("beside the member", beside, "ms")
        lost = show("samples that root lost", [lost_to_delay(recorder.seen)])
        show("the daemon's peak", [meter.resident_kb(host.daemon, "VmHWM") / 1024], "MB")
        judge("no answer later than 100 ms, and nothing lost", max(beside) < 100 and not lost)
