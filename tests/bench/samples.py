"""What a sample costs the daemon."""

import os
import selectors
import subprocess
import time

import meter
from meter import CPU, IBSCTL, OTHER_CPU, RUNS, judge, show


def ns_each(count, *command):
    began = time.monotonic_ns()
    pinned = ["taskset", "-c", str(CPU), *command]
    subprocess.run(pinned, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return (time.monotonic_ns() - began) / count


def pipeline():
    """Latched registers to JSON at a reading client; both on one core"""
    count = 1_000_000
    with meter.scratch() as folder:
        recording, data = folder / "samples.jsonl", folder / "perf.data"
        meter.result_of("pipeline", count, CPU, OTHER_CPU, recording)
        size = recording.stat().st_size / count
        meter.output_of(IBSCTL, "export", "perf", "-i", recording, "-o", data)

        ours, to_json, script = [], [], []
        for _ in range(RUNS):
            ours.append(meter.result_of("pipeline", count, CPU, OTHER_CPU))
            convert = ["perf", "data", "convert", "-f", "-i", data, "--to-json", os.devnull]
            to_json.append(ns_each(count, *convert))
            script.append(ns_each(count, "perf", "script", "-i", data))

    show("a line", [size], "bytes")
    each = show("ibsd and its client", [run["wall_ns"] / count for run in ours], "ns")
    show("  of which the daemon", [run["daemon_ns"] / count for run in ours], "ns")
    baseline = show("perf data convert --to-json", to_json, "ns")
    show("perf script", script, "ns")
    judge(f"3 million samples a second ({1e3 / each:.2f})", each <= 1e3 / 3)
    judge(f"5 times perf's JSON ({baseline / each:.1f})", baseline / each >= 5)


def read_for(clients, seconds):
    """Reads them all, and returns the times at which the first had news."""
    selector, space, arrivals = selectors.DefaultSelector(), bytearray(1 << 20), []
    for client in clients:
        selector.register(client.socket, selectors.EVENT_READ)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for key, _ in selector.select(0.1):
            key.fileobj.recv_into(space)
            if key.fileobj is clients[0].socket:
                arrivals.append(time.monotonic())
    return arrivals


def loop_ns_per_sample(client_count):
    pinned = ["taskset", "-c", str(CPU)]
    with meter.running("sim:zen4,cpus=4", prefix=pinned) as daemon:
        watcher, clients = daemon.connect(), [daemon.connect() for _ in range(client_count)]
        loop = meter.threads(daemon, "ibsd")
        for client in clients:
            client.socket.sendall(b'{"method":"subscribe","parameters":{"rate":5600}}\n')
        read_for(clients, 1)

        def reading():
            first = watcher.call("status")["subscriptions"][0]
            return meter.cpu_ns(loop), first["samples"], first["lost"], time.monotonic()

        before, arrivals, after = reading(), read_for(clients, 2), reading()
        for client in clients:
            client.close()
    used, samples, lost, seconds = (b - a for a, b in zip(before, after))
    assert lost == 0, "the reader fell behind; is the machine idle?"
    gaps = sorted(b - a for a, b in zip(arrivals, arrivals[1:]))
    return used / samples, samples / seconds, gaps[len(gaps) * 99 // 100] * 1e3


def clients():
    """64 clients on one stream; the time of the daemon's loop"""
    os.sched_setaffinity(0, {OTHER_CPU})
    one, many = zip(*[(loop_ns_per_sample(1), loop_ns_per_sample(64)) for _ in range(RUNS)])
    os.sched_setaffinity(0, {OTHER_CPU, CPU})

    show("the stream", [run[1] / 1e3 for run in many], "k/s")
    show("one client, a sample", [run[0] for run in one], "ns")
    show("64 clients, a sample", [run[0] for run in many], "ns")
    each = show("each further client", [(b[0] - a[0]) / 63 for a, b in zip(one, many)], "ns")
    gap = show("between batches, 99th percentile", [run[2] for run in many], "ms")
    judge("100 ns a sample for each further client", each <= 100)
    judge("batches at most 20 ms apart", gap <= 20)
