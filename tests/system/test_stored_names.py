"""Recordings that carry their names, and the other places where files are found.

Most tests play the daemon themselves, to choose each address and the moment of each record.
"""

import contextlib
import ctypes
import functools
import gzip
import http.server
import json
import os
import pathlib
import pty
import re
import shutil
import signal
import socket
import subprocess
import threading
import time

import pytest
from binaries import (
    BASE,
    INLINING,
    build_id,
    code_mapping,
    compile_text,
    functions,
    jitdump,
    jitdump_samples,
    named_samples,
    rows,
    run,
    sampled,
    samples_by_name,
)
from conftest import IBSCTL, ibsctl, needs_root, records, wait_for
from recordings import PID, ZEN4, access, lines, mapping, recording, sample

BOOT_ID = pathlib.Path("/proc/sys/kernel/random/boot_id").read_text().strip()
START = {"type": "start", "source": "ibs-op", "unit": "cycles", "time": 10**9, "boot_id": BOOT_ID}
END = {"type": "end", "time": 9 * 10**9}
STORED = {"object", "names", "lines", "layout", "access", "variable"}
RECORD = ["--backend", "kernel", "record", "--source", "clock"]
IMPOSTOR = INLINING.replace("outer", "impostor")


class Recorder:
    """An `ibsctl record` that gets what the test sends it."""

    def __init__(self, path, *flags, stderr=subprocess.PIPE, env=None):
        self.path = path
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"{path}.sock")
            listener.listen()
            listener.settimeout(60)
            command = [IBSCTL, "--socket", f"{path}.sock", "record", "-o", path, *flags]
            self.process = subprocess.Popen(command, stderr=stderr, env=env, text=True)
            self.connection = listener.accept()[0]
        self.send({"type": "hello", "protocol": 1, "processor": ZEN4})
        with self.connection.makefile() as requests:
            request = json.loads(requests.readline())
        self.send({"type": "reply", "id": request["id"], "subscription": 1}, START)

    def send(self, *sent):
        self.connection.sendall(lines(sent).encode())

    def wait_until_it_has_copied(self, program):
        """The naming process keeps a small program in memory, with the time of the original."""
        (namer,) = run("pgrep", "-P", str(self.process.pid)).split()

        def is_copy(path):
            with contextlib.suppress(OSError):
                same_time = path.stat().st_mtime_ns == program.stat().st_mtime_ns
                return same_time and "memfd:" in os.readlink(path)

        wait_for(lambda: any(map(is_copy, pathlib.Path(f"/proc/{namer}/fd").iterdir())))

    def end(self, *last):
        self.send(*last, END)
        return self.wait()

    def wait(self):
        messages = self.process.communicate(timeout=60)[1]
        assert self.process.returncode == 0, messages
        return messages

    def text(self):
        return run("zstd", "-dcf", self.path)

    def close(self):
        self.process.kill()
        self.process.communicate()
        self.connection.close()


@pytest.fixture
def recorder(folder):
    with contextlib.ExitStack() as stack:

        def begin(*flags, name="out.jsonl", **options):
            started = Recorder(folder / name, *flags, **options)
            return stack.enter_context(contextlib.closing(started))

        yield begin


def variable(program, name):
    return BASE + int(re.search(rf"(\w+) B {name}$", run("nm", program), re.M)[1], 16)


def samples_for_every_view(program):
    span, caller = functions(program)["outer"], functions(program)["main"]
    counters = variable(program, "counters")
    memory = {"level": "peer-cache", "hitm": True, "latency": 90, "phys": "0x1000"}
    found = [mapping(counters & -4096, counters + 4096, "//anon", data=True)]
    for number, at in enumerate(BASE + at for at in span):
        target, stack = hex(BASE + caller[number % 8]), [hex(BASE + caller[-1] + 1)]
        op, task = ("load", "store")[number % 2], {"cpu": number % 3, "tid": number % 3}
        found += [
            access(at, op, counters + number % 4 * 8, memory, stack=stack, **task),
            sample(at, branch={"taken": True, "mispredicted": True, "target": target}),
            sample(at + 1, "ibs-fetch", fetch={"completed": True, "latency": 30}),
        ]
    return found


def views_and_exports(text):
    views = ["functions", "mem", "sharing", "branches", "fetch", "lines"]
    found = {view: rows(text, view=view) for view in views}
    found["folded"] = ibsctl("export", "folded", input=text).stdout
    pprof = ibsctl("export", "pprof", input=text.encode(), text=False).stdout
    return {**found, "pprof": gzip.decompress(pprof)}


def without_names(text):
    return lines(record for record in records(text) if record["type"] not in STORED)


@pytest.mark.parametrize("name, style", [("out.jsonl", "sha1"), ("out.jsonl.zst", "none")])
def test_every_view_is_the_same_once_the_program_is_gone(tmp_path, recorder, name, style):
    program = compile_text(tmp_path / "app", INLINING, f"-Wl,--build-id={style}")
    sent = [code_mapping(program), *samples_for_every_view(program)]
    recorded = recorder(name=name)
    assert "warning" not in recorded.end(*sent)

    text = recorded.text()
    assert records(without_names(text))[1:] == [START, *sent, END] and records(text)[-1] == END
    before = views_and_exports(without_names(text))
    assert all(before.values()) and "app;main;outer;middle;inner " in before["folded"]
    assert before["mem"][0]["data"] == "counters"

    compile_text(program, IMPOSTOR, f"-Wl,--build-id={style}")
    assert views_and_exports(text) == before
    program.unlink()
    assert views_and_exports(text) == before
    assert ibsctl("report", "functions", input=text).stderr == ""


def test_no_names_leaves_them_out(tmp_path, recorder):
    program = compile_text(tmp_path / "app", INLINING)
    recorded = recorder("--no-names")
    recorded.end(code_mapping(program), sample(BASE + functions(program)["outer"].start))
    assert recorded.text() == without_names(recorded.text())


@pytest.mark.parametrize("style", ["sha1", "none"])
@pytest.mark.parametrize("replace", [os.replace, shutil.copyfile])
def test_program_may_be_replaced_during_the_recording(tmp_path, recorder, style, replace):
    """Each of two processes has the names of the version that it ran."""
    program = compile_text(tmp_path / "app", INLINING, f"-Wl,--build-id={style}")
    rebuilt = compile_text(tmp_path / "new", IMPOSTOR, f"-Wl,--build-id={style}")
    address = BASE + functions(program)["outer"].start
    recorded = recorder()
    recorded.send(code_mapping(program), sample(address), sample(address))
    recorded.wait_until_it_has_copied(program)

    replace(rebuilt, program)
    recorded.end(code_mapping(program, pid=PID + 1), sample(address, pid=PID + 1))
    program.unlink()
    assert samples_by_name(recorded.text()) == {"outer": 2, "impostor": 1}


def test_joined_recordings_keep_their_own_names_and_share_rows(tmp_path, recorder):
    texts = []
    for number, source in enumerate([INLINING, IMPOSTOR, INLINING]):
        program = compile_text(tmp_path / "app", source)
        name = "impostor" if source == IMPOSTOR else "outer"
        recorded = recorder(name=f"{number}.jsonl")
        recorded.end(code_mapping(program), sample(BASE + functions(program)[name][number]))
        texts.append(recorded.text())
    program.unlink()
    found = [(row["symbol"], row["samples"]) for row in rows("".join(texts))]
    assert found == [("outer", 2), ("impostor", 1)]


def test_jit_names_are_stored_with_their_times(tmp_path, recorder):
    """The process is in a container, which is gone when the report runs."""
    root = tmp_path / "root"
    (root / "tmp").mkdir(parents=True)
    (root / "jit-1.dump").write_bytes(jitdump())
    pid = 2**22 + 1
    (root / f"tmp/perf-{pid}.map").write_text("7300 10 from the map\n7400 10 never sampled\n")
    maps = [mapping(0x9000, 0xA000, "/jit-1.dump"), mapping(0x7000, 0x8000, "//anon")]
    samples = [*jitdump_samples(), sample(0x7300, time=7 * 10**9)]
    recorded = recorder()
    recorded.send(*({**record, "pid": pid, "root": str(root)} for record in maps))
    recorded.end(*({**record, "pid": pid} for record in samples))
    shutil.rmtree(root)
    expected = [("[anon]+0x7000", 1), ("from the map", 1), ("last", 1), ("new", 1), ("old", 2)]
    assert named_samples(recorded.text()) == expected
    assert "never sampled" not in recorded.text()


def address_of_schedule():
    found = re.search(r"^(f\w+) T schedule$", pathlib.Path("/proc/kallsyms").read_text(), re.M)
    if not found:
        pytest.skip("needs the addresses in /proc/kallsyms")
    return int(found[1], 16)


@needs_root
def test_kernel_and_vdso_keep_their_names_after_a_reboot(recorder):
    schedule = address_of_schedule()
    vdso = 0x7FFF00000000
    recorded = recorder()
    recorded.send(mapping(vdso, vdso + 0x2000, "[vdso]"), sample(schedule + 4))
    recorded.end(*(sample(vdso + offset) for offset in range(0, 0x2000, 4)))
    text = recorded.text().replace(BOOT_ID, "another")
    assert {"schedule", "getcpu"} <= dict(named_samples(text)).keys()
    assert not {"schedule", "getcpu"} & dict(named_samples(without_names(text))).keys()


@needs_root
def test_simulated_kernel_does_not_get_the_names_of_the_real_one():
    schedule = address_of_schedule()
    for origin, name in ("hardware", "schedule"), ("simulated", f"[kernel]+{schedule:#x}"):
        hello = {"type": "hello", "protocol": 1, "processor": ZEN4}
        text = lines([hello, {**START, "origin": origin}, sample(schedule), END])
        assert samples_by_name(text) == {name: 1}


def test_one_line_names_the_files_that_could_not_be_read(tmp_path, recorder):
    program = compile_text(tmp_path / "app", INLINING)
    paths = [tmp_path / "missing", tmp_path / "app.c", tmp_path / "never sampled"]
    maps = [mapping(n << 12, n + 1 << 12, path) for n, path in enumerate(paths, 1)]
    recorded = recorder()
    recorded.send(*maps, code_mapping(program), sample(0x1000), sample(0x2000))
    messages = recorded.end(sample(BASE + functions(program)["outer"].start))
    (warning,) = re.findall(r".*warning.*", messages)
    assert f"{paths[0]} (can't be read), {paths[1]} (can't be read)" in warning
    assert "never sampled" not in warning
    program.unlink()
    assert "outer" in samples_by_name(recorded.text())


def test_debug_file_that_is_installed_later_adds_its_names(tmp_path, recorder):
    program = compile_text(tmp_path / "app", INLINING)
    start = functions(program)["outer"].start
    run("objcopy", "--only-keep-debug", program, tmp_path / "app.debug")
    run("objcopy", "-S", f"--add-gnu-debuglink={tmp_path}/app.debug", program)
    os.rename(tmp_path / "app.debug", tmp_path / "later")
    recorded = recorder()
    recorded.end(code_mapping(program), sample(BASE + start + 1))
    assert samples_by_name(recorded.text()) == {f"app+{start:#x}": 1}
    assert "install the debug package" in ibsctl("report", "functions", "-i", recorded.path).stderr

    os.rename(tmp_path / "later", tmp_path / "app.debug")
    (row,) = rows(recorded.text(), view="lines")
    assert row["symbol"] == "outer" and row["file"].endswith("app.c")


@pytest.fixture
def hung_folder(tmp_path):
    """A FUSE file system whose server never answers."""
    path = tmp_path / "hung"
    path.mkdir()
    if os.geteuid() != 0 or not os.path.exists("/dev/fuse"):
        pytest.skip("needs root and /dev/fuse")
    libc = ctypes.CDLL(None)
    with open("/dev/fuse", "r+b", buffering=0) as server:
        options = f"fd={server.fileno()},rootmode=40000,user_id=0,group_id=0"
        assert libc.mount(b"hung", bytes(path), b"fuse", 0, options.encode()) == 0
        yield path
    libc.umount2(bytes(path), 2)


def test_file_system_that_hangs_costs_only_its_own_names(tmp_path, hung_folder, recorder):
    program = compile_text(tmp_path / "app", INLINING)
    recorded = recorder()
    recorded.send(mapping(0x1000, 0x2000, hung_folder / "slow"), sample(0x1000))
    recorded.send(code_mapping(program), sample(BASE + functions(program)["outer"].start))
    wait_for(lambda: recorded.path.exists() and len(records(recorded.text(), "ibs-op")) == 2)
    assert "slow (did not open in time)" in recorded.end()
    assert [record["path"] for record in records(recorded.text(), "object")] == [str(program)]


@pytest.mark.parametrize("victim", ["ibsctl", "its naming process"])
def test_naming_that_is_cut_short_loses_no_sample(tmp_path, recorder, victim):
    program = compile_text(tmp_path / "app", INLINING)
    sent = [code_mapping(program), *map(sample, range(BASE + 0x1000, BASE + 0x1100))]
    recorded = recorder()
    namer = int(run("pgrep", "-P", str(recorded.process.pid)))
    os.kill(namer, signal.SIGSTOP)
    recorded.send(*sent, END)
    status = pathlib.Path(f"/proc/{recorded.process.pid}/status")
    wait_for(lambda: "SigBlk:\t0000000000004002" in status.read_text())

    if victim == "ibsctl":
        recorded.process.send_signal(signal.SIGINT)
    else:
        os.kill(namer, signal.SIGKILL)
    assert "the recording is whole" in recorded.wait()
    assert records(recorded.text())[1:] == [START, *sent, END]
    assert not os.path.exists(f"/proc/{namer}")


def test_naming_process_that_dies_is_replaced(tmp_path, recorder):
    program = compile_text(tmp_path / "app", INLINING)
    recorded = recorder()
    namer = int(run("pgrep", "-P", str(recorded.process.pid)))
    os.kill(namer, signal.SIGKILL)
    status = pathlib.Path(f"/proc/{namer}/status")
    wait_for(lambda: re.search(r"zombie.*Threads:\t1\n", status.read_text(), re.S))
    messages = recorded.end(code_mapping(program), sample(BASE + functions(program)["outer"].start))
    assert "starting another" in messages
    program.unlink()
    assert samples_by_name(recorded.text()) == {"outer": 1}


def test_malformed_stored_names_are_ignored(tmp_path, recorder):
    program = compile_text(tmp_path / "app", INLINING)
    recorded = recorder()
    recorded.end(code_mapping(program), *(sample(BASE + at) for at in functions(program)["outer"]))
    hello, start, *rest = records(recorded.text())
    stored = [record for record in rest if record["type"] in STORED]
    others = rest[len(stored):]
    program.unlink()

    def spoilt(value, junk):
        """Every copy of `value` in which one part is `junk`."""
        yield junk
        if isinstance(value, dict):
            for key in value.keys() - {"type"}:
                yield from ({**value, key: part} for part in spoilt(value[key], junk))
        elif isinstance(value, list):
            for at in {0, 1, 3, len(value) - 1} & set(range(len(value))):
                yield from ([*value[:at], x, *value[at + 1:]] for x in spoilt(value[at], junk))

    variants = [
        [hello, start, *stored[:at], record, *stored[at + 1:], *others]
        for at in range(len(stored))
        for junk in (None, -1, "", [[]])
        for record in list(spoilt(stored[at], junk))[1:]
    ]
    text = "".join(map(lines, variants))
    folded = ibsctl("export", "folded", input=text).stdout
    total = sum(int(line.rsplit(maxsplit=1)[1]) for line in folded.splitlines())
    assert total == len(records(text, "ibs-op"))


def test_file_of_a_real_recording_has_its_names(tmp_path):
    program = compile_text(tmp_path / "app", INLINING)
    path = tmp_path / "out.jsonl.zst"
    script = f"{program} 10000000 && rm {program}"
    ibsctl(*RECORD, "-o", path, "--", "sh", "-c", script)
    assert "outer" in dict(named_samples(None, "-i", path))


@needs_root
def test_container_may_end_during_the_recording(tmp_path):
    program = compile_text(tmp_path / "app", INLINING)
    inside, path = tmp_path / "inside", tmp_path / "out.jsonl"
    inside.mkdir()
    script = f"mount -t tmpfs none {inside} && mv {program} {inside} && {inside}/app 30000000"
    command = ["unshare", "--mount", "sh", "-c", script]
    ibsctl(*RECORD, "-o", path, "--", *command)
    assert "outer" in dict(named_samples(None, "-i", path))


@pytest.mark.parametrize("rebuilt", [False, True])
def test_import_stores_names_unless_the_program_was_rebuilt(tmp_path, rebuilt):
    program = compile_text(tmp_path / "app", INLINING, "-Wl,--build-id=none")
    data, path = tmp_path / "perf.data", tmp_path / "out.jsonl"
    run("perf", "record", "-NB", "-e", "cpu-clock:u", "-o", data, program, "10000000")
    if rebuilt:
        compile_text(program, IMPOSTOR, "-Wl,--build-id=none")
    messages = ibsctl("import", data, "-o", path).stderr
    assert (f"{program} (has changed" in messages) == rebuilt
    if not rebuilt:
        program.unlink()
    found = dict(named_samples(None, "-i", path))
    assert "impostor" not in found and ("outer" in found) != rebuilt


def names_with(text, *flags, **variables):
    environment = {**os.environ, **variables}
    done = ibsctl("report", "functions", "--json", *flags, input=text, env=environment)
    return [row["symbol"] for row in json.loads(done.stdout)["rows"]]


def test_file_is_found_in_perfs_cache(tmp_path):
    program = compile_text(tmp_path / "app", INLINING)
    text = sampled(program, [functions(program)["outer"].start])
    run("perf", "--buildid-dir", tmp_path / ".debug", "buildid-cache", "--add", program)
    program.unlink()
    assert names_with(text) != ["outer"]
    assert names_with(text, HOME=str(tmp_path)) == ["outer"]


class DebugInfoServer(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        self.server.asked.append(self.path)
        time.sleep(self.server.delay_s)


@pytest.fixture
def server(tmp_path):
    """Serves the files under tmp_path, as a debuginfod server would."""
    handler = functools.partial(DebugInfoServer, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as running:
        running.asked, running.delay_s = [], 0
        running.variables = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{running.server_port}",
            "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache"),
            "no_proxy": "*",
        }
        threading.Thread(target=running.serve_forever, args=[0.05]).start()
        yield running
        running.shutdown()


@pytest.mark.parametrize("case", ["stripped", "gone", "wrong file"])
def test_debuginfod_is_asked_only_with_the_flag(tmp_path, server, case):
    program = compile_text(tmp_path / "app", INLINING)
    text = sampled(program, [functions(program)["outer"].start])
    served = tmp_path / "buildid" / build_id(program)
    served.mkdir(parents=True)
    source = compile_text(tmp_path / "other", IMPOSTOR) if case == "wrong file" else program
    run("objcopy", "--only-keep-debug", source, served / "debuginfo")
    run("strip", program)
    if case == "gone":
        program.rename(served / "executable")

    (nameless,) = names_with(text, **server.variables)
    assert nameless.startswith("app+0x") and server.asked == []
    expected = nameless if case == "wrong file" else "outer"
    assert names_with(text, "--debuginfod", **server.variables) == [expected]
    assert server.asked


def test_names_from_a_slow_server_are_stored_and_a_terminal_sees_progress(
    tmp_path, server, recorder
):
    program = compile_text(tmp_path / "app", INLINING)
    sent = [code_mapping(program), sample(BASE + functions(program)["outer"].start)]
    served = tmp_path / "buildid" / build_id(program)
    served.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", program, served / "debuginfo")
    run("strip", program)
    server.delay_s = 0.6

    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal, open(theirs, "wb") as stderr:
        recorded = recorder("--debuginfod", stderr=stderr, env={**os.environ, **server.variables})
        recorded.end(*sent)
        stderr.write(b"\0")
        stderr.flush()
        shown = b"".join(iter(lambda: terminal.read(1), b"\0"))
    assert b"naming: 0%, in app (Ctrl-C skips this)" in shown
    program.unlink()
    assert samples_by_name(recorded.text()) == {"outer": 1}


@pytest.mark.parametrize("urls, cure", [("", "DEBUGINFOD_URLS"), ("file:///", "libdebuginfod1")])
def test_debuginfod_that_can_not_work_is_refused(tmp_path, urls, cure):
    (tmp_path / "libdebuginfod.so.1").touch()
    environment = {**os.environ, "DEBUGINFOD_URLS": urls, "LD_LIBRARY_PATH": str(tmp_path)}
    text = recording([sample(BASE)])
    done = ibsctl("report", "functions", "--debuginfod", input=text, env=environment, status=2)
    assert cure in done.stderr
