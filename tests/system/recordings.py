"""Recordings: simulated ones, and spelt-out ones for tests that must know every sample."""

import json

from conftest import ibsctl

PID = 4242
CODE = 0x400000
DATA = 0x600000
ZEN4 = {"vendor": "AuthenticAMD", "family": 25, "model": 17, "name": "Test CPU"}


def sample(ip, kind="ibs-op", **fields):
    common = {"origin": "hardware", "cpu": 0, "pid": PID, "tid": PID, "comm": "app", "weight": 1}
    return {"type": kind, **common, "ip": hex(ip), **fields}


def access(ip, op, addr, mem=None, **fields):
    return sample(ip, mem={"op": op, "addr": hex(addr), "width": 8, **(mem or {})}, **fields)


def mapping(start, end, path, offset=0, **fields):
    span = {"start": hex(start), "end": hex(end), "offset": hex(offset)}
    return {"type": "map", "pid": PID, **span, "path": str(path), **fields}


def symbol(name, start, size=0x100, **fields):
    span = {"start": hex(start), "end": hex(start + size)}
    return {"type": "symbol", "pid": PID, **span, "name": name, **fields}


ALPHA, BETA, GAMMA = CODE, CODE + 0x100, CODE + 0x200
NAMES = [
    mapping(CODE, CODE + 0x1000, "[app]"),
    mapping(DATA, DATA + 0x100000, "[heap]", data=True),
    symbol("alpha", ALPHA, file="src/a.c", line=10),
    symbol("beta", BETA, file="src/b.c", line=20),
    symbol("gamma", GAMMA),
    symbol("table", DATA),
]


def lines(records):
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


def recording(records, names=NAMES, processor=ZEN4, **start):
    hello = {"type": "hello", "protocol": 1, "processor": processor}
    start = {"type": "start", "source": "ibs-op", "unit": "cycles", "time": 10**9, **start}
    return lines([hello, start, *names, *records, {"type": "end", "time": 3 * 10**9}])


def simulate(cpu, source="ibs-op", count=6000, *flags):
    flags = ["--source", source, "--count", count, "--rate", 5000, *flags]
    return ibsctl("--backend", f"sim:{cpu}", "record", *flags).stdout


def report(view, text, *flags):
    return json.loads(ibsctl("report", view, "--json", *flags, input=text).stdout)


def column(result, key):
    return [row.get(key) for row in result["rows"]]
