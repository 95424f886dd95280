"""Clients that come and go, read or don't, and leave in every way."""

import random
import subprocess
import time

import meter
from meter import judge, read_for, show

# Minutes for which one more client stays. Between them the daemon rests, and then starts afresh.
STAYS = [1, 1, 1, 7]
REQUESTS = [{}, {"rate": 5000}, {"count": 20}, {"duration": 0.05}, {"raw": True}, {"mode": "user"},
            {"cgroup": "/"}, {"call_graph": True}, {"period": 100000}, {"rate": "wrong"}]


def churn(daemon, stayer, chance, seconds):
    """Returns how many came, and what the daemon holds once they have left."""
    clients, came, end = [], 0, time.monotonic() + seconds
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
    read_for([stayer], 3)
    return came, meter.resident_kb(daemon, "RssAnon"), len(meter.descriptors(daemon))


def minutes_with_a_stayer(daemon, chance, minutes):
    stayer = daemon.connect()
    stayer.call("subscribe")
    results = [churn(daemon, stayer, chance, 60) for _ in range(minutes)]
    stayer.close()
    return results


def soak():
    """Ten minutes of clients coming and going; auto backend"""
    chance = random.Random(1)
    with meter.running("auto") as daemon, meter.busy(meter.CPU):
        stays = [minutes_with_a_stayer(daemon, chance, minutes) for minutes in STAYS]
    came, memory, held = zip(*sum(stays, []))
    show("clients", [sum(came)])
    early = show("own memory after each of the first 5 minutes", memory[:5], "kB")
    late = show("own memory after each of the last 5", memory[5:], "kB")
    show("descriptors after each minute", held)
    judge("no growth", late <= early * 1.05 and held[-1] <= held[0])
