"""Clients that come and go, read or don't, and leave in every way."""

import random
import subprocess
import time

import meter
from meter import judge, read_for, show

MINUTES = 10
REQUESTS = [{}, {"rate": 5000}, {"count": 20}, {"duration": 0.05}, {"raw": True}, {"mode": "user"},
            {"cgroup": "/"}, {"call_graph": True}, {"period": 100000}, {"rate": "wrong"}]


def churn(daemon, chance, seconds):
    """Returns how many came. One stays throughout, so that the daemon never starts afresh."""
    stayer, clients, came, end = daemon.connect(), [], 0, time.monotonic() + seconds
    stayer.call("subscribe")
    while time.monotonic() < end:
        clients.append(daemon.connect())
        clients[-1].call("subscribe", **chance.choice(REQUESTS))
        came += 1
        subprocess.run(["true"], check=True)
        read_for([stayer, *clients[::2]], 0.02)
        if len(clients) > 16:
            clients.pop(chance.randrange(len(clients))).close()
    for client in clients:
        client.close()
    read_for([stayer], 2)
    held = meter.resident_kb(daemon, "RssAnon"), len(meter.descriptors(daemon))
    stayer.close()
    return came, *held


def soak():
    """Ten minutes of clients coming and going; auto backend"""
    chance = random.Random(1)
    with meter.running("auto") as daemon, meter.busy(meter.CPU):
        came, memory, held = zip(*[churn(daemon, chance, 60) for _ in range(MINUTES)])
    show("clients", [sum(came)])
    early = show("own memory after each of the first 5 minutes", memory[:5], "kB")
    late = show("own memory after each of the last 5", memory[5:], "kB")
    show("descriptors after each minute", held)
    judge("no growth", late <= early * 1.05 and held[-1] <= held[0])
