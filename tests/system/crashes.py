"""Killing a daemon on a served machine, and cleaning up after it."""

import subprocess

from conftest import IBSD
from streams import expect_data, subscribe


def restore_command(machine, state):
    return [IBSD, "--backend", machine.backend, "--state-dir", state, "--restore"]


def restore(machine, state, status=0):
    command = restore_command(machine, state)
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == status, done.stderr
    return done


def journals(daemon):
    return sorted(daemon.state.glob("journal*"))


def crash(machine, start_daemon, *sources):
    daemon = start_daemon(machine.backend)
    client = daemon.connect()
    for source in sources or ["ibs-op"]:
        subscribe(client, source)
        expect_data(client, source)
    daemon.process.kill()
    daemon.process.wait()
    assert machine.changed()
    return daemon
