"""Following one source on a socket client, for the tests of the dev backend."""

import time

SAMPLERS = ("ibs-op", "ibs-fetch", "lbr")

# A small machine that has the source, with bits of others' in the registers that it shares.
MACHINE_FOR = {
    "ibs-op": "zen4,cpus=2,debug-bits",
    "ibs-fetch": "zen4,cpus=2,debug-bits",
    "lbr": "zen4,cpus=2,debug-bits",
    "cha": "icx,cpus=2,boxes=2,debug-bits,cha-stale",
    "topdown": "icx,cpus=2,boxes=2,debug-bits,cha-stale",
}


def ask(client, source, **parameters):
    """Subscribes at a pace that suits FUSE, and returns the reply or the error."""
    pace = {"rate": 100} if source in SAMPLERS else {"interval": 0.02}
    return client.call("subscribe", source=source, **{**pace, **parameters})


def slowly(source):
    """Parameters under which a short session is unlikely to be polled at all."""
    return {"rate" if source in SAMPLERS else "interval": 1}


def subscribe(client, source, **parameters):
    answer = ask(client, source, **parameters)
    assert answer["type"] == "reply", answer
    return answer["subscription"]


def unsubscribe(client, subscription):
    """Returns the end record, once the hardware has been given back."""
    answer = client.call("unsubscribe", subscription=subscription)
    assert answer["type"] == "reply", client.all("end")
    client.call("status")
    return next(end for end in client.all("end") if end["subscription"] == subscription)


def expect(client, kind, since=None, **fields):
    """The first such record from position `since` of `client.seen` on; by default, a new one."""
    deadline = time.monotonic() + 30
    position = len(client.seen) if since is None else since
    while True:
        record = client.seen[position] if position < len(client.seen) else client.read()
        position += 1
        if record["type"] == kind and fields.items() <= record.items():
            return record
        assert time.monotonic() < deadline, (kind, fields, client.all("state"), client.all("end"))


def expect_data(client, source, cpu=0):
    """A record that was taken from now on. Those of CHA belong to no CPU."""
    now = time.monotonic_ns()
    while expect(client, source, **({} if source == "cha" else {"cpu": cpu}))["time"] < now:
        pass


def expect_pause(client, source, cpu, reason):
    return expect(client, "state", 0, source=source, cpu=cpu, state="paused", reason=reason)


def expect_resumption(client, source, cpu):
    expect(client, "state", source=source, cpu=cpu, state="running")
    expect_data(client, source, cpu)
