"""ibsctl stat and list, and counting subscriptions, on simulated CPUs."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
import urllib.request

import pytest
from conftest import IBSCTL, SOURCE, ibsctl, records, wait_for

CLOCKTICKS = "UNC_CHA_CLOCKTICKS"
SPR = "sim:spr,cpus=4,packages=2,boxes=3"
BRIEFLY = ("--interval", "100ms", "--count", 2)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def stat(*arguments, backend=SPR, **options):
    return ibsctl("--backend", backend, "stat", *arguments, **options)


def series(text):
    """The samples of an exposition, by name and labels."""
    lines = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    return {name: float(value) for name, value in lines}


@pytest.mark.parametrize("model", ["skx", "clx", "icx", "spr", "emr", "gnr"])
def test_each_generation_reports_each_package(model):
    metrics = ("--metric", "llc-miss-cycles,llc-miss-rate,llc-miss-latency")
    done = stat("--source", "cha", *metrics, *BRIEFLY, "--json", backend=f"sim:{model},packages=2")
    counts = records(done.stdout, "cha")
    assert [record["package"] for record in counts] == [0, 1, 0, 1]
    assert {record["origin"] for record in counts} == {"simulated"}
    for record in counts:
        assert record["metrics"].keys() == set(metrics[1].split(","))
        assert record["metrics"]["llc-miss-cycles"] > 0
    assert records(done.stdout)[-1]["reason"] == "count"


def test_boxes_add_up_to_their_package():
    done = stat("-e", "clockticks,requests.reads", "--per-box", "--cpu", 3, *BRIEFLY, "--json")
    package, *boxes = records(done.stdout, "cha")[:4]
    assert (package["package"], package["boxes"]) == (1, 3)
    assert [box["box"] for box in boxes] == [0, 1, 2]
    for name in (CLOCKTICKS, "UNC_CHA_REQUESTS.READS"):
        assert package["events"][name] == sum(box["events"][name] for box in boxes) > 0


@pytest.mark.parametrize(
    "arguments, wanted",
    [
        ("-m llc-miss-latency", r"package +LLC misses/s +latency ns +latency cycles +uncore GHz"),
        ("-m read-bandwidth,write-bandwidth,local-share,remote-share", r"read GB/s +write GB/s"),
        ("-e requests.reads,requests.writes,clockticks", r" +REQUESTS.WRITES +CLOCKTICKS\n"),
        ("-e tor_inserts.ia_miss_drd,tor_inserts.ia_hit,clockticks", r"[\d,]+  CLOCKTICKS\n"),
        ("-m llc-miss-imbalance --per-box", r" 1 +\d\.\d\d\n.* 1/0 +-\n"),
        ("--source topdown", r"all +30\.\d% +10\.\d% +\S+% +(39|40)\.\d%\* █+▓+▒+░+\n"),
        ("--source topdown --cpu 1,3 --level 2", r"  3 +30\.\d%.*\n.* all .*\n  retiring"),
    ],
)
def test_tables_name_their_origin_and_fit_a_terminal(arguments, wanted):
    table = stat(*arguments.split(), *BRIEFLY, encoding="utf-8").stdout
    assert table.startswith("Origin: simulated")
    assert re.search(wanted, table), table
    assert max(map(len, table.splitlines())) <= 80


def test_headings_come_again_once_they_have_scrolled_away():
    def headings(boxes):
        table = stat("-s", "cha", "--per-box", *BRIEFLY, backend=f"sim:spr,boxes={boxes}").stdout
        return table.count("latency ns")

    assert (headings(3), headings(60)) == (1, 2)


def replayed(trace, *arguments, **options):
    return stat(*arguments, backend=f"replay:{SOURCE}/tests/traces/{trace}.trace", **options)


@pytest.mark.parametrize("model", ["skx", "clx", "icx", "spr", "emr", "gnr"])
def test_a_trace_of_each_generation_gives_the_exact_latency(model):
    table = replayed(f"cha-{model}", "--source", "cha", "--metric", "llc-miss-latency").stdout
    assert table.startswith("Origin: replayed")
    assert table.split()[-3:] == ["112.5", "225.0", "2.00"]


def test_a_trace_has_only_its_own_events():
    done = replayed("cha-two-packages", "-e", "requests.reads", "--json")
    counts = [(r["package"], *r["events"].values()) for r in records(done.stdout, "cha")]
    assert counts == [(0, 2060), (1, 4120)]
    assert "trace holds no" in replayed("cha-two-packages", "-s", "cha", status=1).stderr


@pytest.mark.parametrize("model, has_level2", [("icx", False), ("spr", True)])
def test_topdown_has_level_2_where_the_cpu_does(model, has_level2):
    done = stat("--source", "topdown", "--cpu", "1-2", *BRIEFLY, "--json", backend=f"sim:{model}")
    counts = records(done.stdout, "topdown")
    assert [record["cpu"] for record in counts] == [1, 2, 1, 2]
    for record in counts:
        assert record["backend_bound"] == pytest.approx(0.4, abs=0.005)
        assert record.get("core_bound") == (pytest.approx(0.1, abs=0.01) if has_level2 else None)


def test_a_command_gives_one_total_and_its_status():
    done = stat("-e", "clockticks", "--json", "--", "sh", "-c", "sleep 1.2; exit 7", status=7)
    counts = records(done.stdout, "cha")
    assert [record["package"] for record in counts] == [0, 1]
    assert all(record["interval_ns"] >= 1.2e9 for record in counts)


def test_one_cpu_without_perf_metrics_is_named_and_none_is_written_to(folder):
    trace = folder / "trace"
    backend = ("--backend", "sim:spr,no-perf-metrics=2", "--trace", trace)
    done = ibsctl(*backend, "stat", "--source", "topdown", *BRIEFLY, status=1)
    assert "CPU 2" in done.stderr and "PERF_METRICS" in done.stderr
    assert " read 0x345 " in trace.read_text() and " write " not in trace.read_text()


@pytest.mark.parametrize(
    "option, reason",
    [("cha-frozen", "frozen"), ("perf-cha", "another tool"), ("hypervisor", "virtual")],
)
def test_counters_that_cannot_count_are_reported(option, reason):
    done = stat("--source", "cha", *BRIEFLY, backend=f"{SPR},{option}", status=1)
    assert reason in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    "arguments, reason",
    [
        ("--source lbr", "ibsctl record"),
        ("--source topdown -m llc-miss-rate", "--source cha"),
        ("--source cha --per-cpu", "--source topdown"),
        ("--level 3", "1 or 2"),
        ("--source cha --interval soon", "--interval"),
        ("--source cha --count 2 -- true", "--interval"),
        ("--source cha --prometheus /", "regular file"),
        ("-e clocktick", CLOCKTICKS),
        ("-m llc-miss-latency,local-share", "no CHA counter left"),
    ],
)
def test_wrong_usage_names_the_cure(arguments, reason):
    assert reason in stat(*arguments.split(), status=2).stderr


def monotonic_ns():
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC)


def test_clients_with_different_intervals_each_get_their_own_totals(start_daemon):
    daemon = start_daemon("sim:spr,packages=1,boxes=2")
    slow, quick, late = daemon.connect(), daemon.connect(), daemon.connect()
    began = {slow: monotonic_ns()}
    slow.call("subscribe", source="cha", events=["clockticks"], cpus=[1], interval=3600)
    # The occupancy event takes counter 0 from the slow client's, and gives it back.
    began[quick] = monotonic_ns()
    quick.call("subscribe", source="cha", metrics=["llc-miss-latency"], interval=0.05, count=4)
    quick.until("end")
    # What the boxes count meanwhile is only the slow client's.
    time.sleep(0.5)
    began[late] = monotonic_ns()
    late.call("subscribe", source="cha", events=["clockticks"], cpus=[2], interval=0.2, count=1)
    late.until("end")
    slow.call("unsubscribe", subscription=slow.all("reply")[0]["subscription"])
    slow.all("end") or slow.until("end")

    assert [len(client.all("cha")) for client in (slow, quick, late)] == [1, 4, 1]
    assert slow.all("cha")[0]["events"].keys() == {CLOCKTICKS}

    # Each of the two boxes ticks twice a nanosecond. The bounds hold however late anything runs.
    def ticks_ns(client):
        return sum(record["events"][CLOCKTICKS] for record in client.all("cha")) / 4

    for client in (slow, quick, late):
        assert ticks_ns(client) <= client.all("cha")[-1]["time"] - began[client]
    assert ticks_ns(quick) >= 0.2e9 and ticks_ns(late) >= 0.2e9
    assert ticks_ns(slow) >= ticks_ns(quick) + 0.2e9 + ticks_ns(late)


def test_topdown_clients_share_the_slots_though_each_read_resets_them(start_daemon):
    daemon = start_daemon("sim:spr,cpus=2")
    slow, quick = daemon.connect(), daemon.connect()
    slow.call("subscribe", source="topdown", interval=3600)
    quick.call("subscribe", source="topdown", cpus=[1], interval=0.02, count=10)
    quick.until("end")
    slow.call("unsubscribe", subscription=slow.all("reply")[0]["subscription"])
    slow.all("end") or slow.until("end")

    assert {record["cpu"] for record in quick.all("topdown")} == {1}
    _, total = slow.all("topdown")
    assert total["slots"] > sum(record["slots"] for record in quick.all("topdown")) > 0
    assert total["retiring"] == pytest.approx(0.3, abs=0.005)


def test_a_second_filter_value_is_busy(start_daemon):
    daemon = start_daemon(SPR)
    clients = [daemon.connect() for _ in range(3)]
    answers = [
        client.call("subscribe", source="cha", events=[f"tor_inserts.ia_miss,filter_tid={tid}"])
        for client, tid in zip(clients, (3, 4, 3))
    ]
    assert [answer.get("code") for answer in answers] == [None, "busy", None]
    assert "TID" in answers[1]["message"]


def test_list_shows_what_the_cpu_has():
    text = ibsctl("--backend", "sim:skx", "list").stdout
    assert "llc-miss-latency " in text and "llc-miss-remote-share" not in text
    assert "UNC_CHA_TOR_OCCUPANCY.IA_MISS_DRD (counter 0 only)" in text
    assert max(map(len, text.splitlines())) <= 80

    listed = json.loads(ibsctl("--backend", "sim:zen4", "list", "--json").stdout)
    assert {metric["source"] for metric in listed["metrics"]} == {"core", "l3", "umc", "df"}
    assert "call" in listed["branches"]


@pytest.mark.parametrize("model, has_level2", [("icx", False), ("spr", True)])
def test_list_shows_the_topdown_levels(model, has_level2):
    text = ibsctl("--backend", f"sim:{model}", "list").stdout
    assert "backend_bound" in text and ("memory_bound" in text) == has_level2


def test_intels_lists_add_names(data):
    lists = sorted((data / "intel").glob("sapphirerapids*.json"))
    daemon = ("--backend", SPR, "--events", lists[0], "--events", lists[1])
    events = json.loads(ibsctl(*daemon, "list", "--json").stdout)["events"]
    assert sum(event["source"] == "cha" for event in events) == 128 + 559
    done = ibsctl(*daemon, "stat", "-e", "snoops_sent.remote", *BRIEFLY, "--json")
    assert "UNC_CHA_SNOOPS_SENT.REMOTE" in records(done.stdout, "cha")[0]["events"]

    wrong = ibsctl("--backend", "sim:gnr", "--events", lists[0], "list", status=2)
    assert "Sapphire Rapids, but this CPU is Granite Rapids" in wrong.stderr


def write_expositions(folder):
    """Returns the CHA records that went into the file."""
    stat("--source", "topdown", *BRIEFLY, "--prometheus", folder / "topdown.prom")
    done = stat(
        *("-m", "llc-miss-latency,llc-miss-cycles,llc-misses-per-second,llc-miss-imbalance"),
        *("-m", "uncore-frequency,read-bandwidth", "-e", 'event=1,name=a"b\\c\nd', "--per-box"),
        *(*BRIEFLY, "--json", "--prometheus", folder / "cha.prom"),
        umask=0o077,
    )
    return records(done.stdout, "cha")


def test_the_exposition_adds_counts_and_uses_base_units(folder):
    counts = [r for r in write_expositions(folder) if r["package"] == 1 and "box" not in r]
    assert sorted(os.listdir(folder)) == ["cha.prom", "topdown.prom"]
    assert (folder / "cha.prom").stat().st_mode & 0o777 == 0o644

    found = series((folder / "cha.prom").read_text() + (folder / "topdown.prom").read_text())
    assert all('{origin="simulated",' in name for name in found)
    labels = 'origin="simulated",package="1"'
    assert found[f'ibsd_cha_events_total{{{labels},event="{CLOCKTICKS}"}}'] == sum(
        record["events"][CLOCKTICKS] for record in counts
    )
    assert found[f'ibsd_llc_miss_latency_seconds{{{labels},source="cha"}}'] == pytest.approx(
        counts[-1]["metrics"]["llc-miss-latency"] / 1e9
    )
    retired = 'ibsd_topdown_level1_slots_total{origin="simulated",cpu="0",part="retiring"}'
    slots = 'ibsd_topdown_slots_total{origin="simulated",cpu="0"}'
    assert found[retired] / found[slots] == pytest.approx(0.3, abs=0.005)


def test_the_exposition_is_replaced_and_never_rewritten(folder):
    path = folder / "cha.prom"
    command = ["--backend", SPR, "stat", "-s", "cha", "-I", "50ms", "--prometheus", path]
    with subprocess.Popen([IBSCTL, *command], stdout=subprocess.PIPE) as exporter:
        try:
            wait_for(path.exists)
            with open(path) as held:
                first = held.read()
                wait_for(lambda: path.read_text() != first)
                held.seek(0)
                assert held.read() == first
        finally:
            exporter.send_signal(signal.SIGTERM)
        assert exporter.stdout.read() == b""
    assert exporter.returncode == 0


@pytest.mark.parametrize(
    "source, gauge", [("cha", "latency_seconds{"), ("topdown", "level1_ratio{")]
)
def test_gauges_are_withdrawn_while_perf_counts(serve, start_daemon, folder, source, gauge):
    machine = serve("spr,cpus=1,boxes=2")
    daemon = start_daemon(machine.backend)
    path = folder / "ibsd.prom"
    command = ["--socket", daemon.path, "stat", "-s", source, "-I", "50ms", "--prometheus", path]
    with subprocess.Popen([IBSCTL, *command], stderr=subprocess.PIPE, text=True) as exporter:
        try:
            wait_for(lambda: path.exists() and gauge in path.read_text())
            machine.configure(f"perf-{source}")
            wait_for(lambda: gauge not in path.read_text())
            assert "counted_seconds_total{" in path.read_text()
            machine.configure(f"-perf-{source}")
            wait_for(lambda: gauge in path.read_text())
        finally:
            exporter.terminate()
        assert "paused" in exporter.stderr.read()


def test_a_table_says_how_much_of_an_interval_was_counted(serve, start_daemon):
    machine = serve("spr,cpus=1,boxes=1")
    daemon = start_daemon(machine.backend)
    command = [IBSCTL, "--socket", daemon.path, "stat", "-s", "cha", "-I", "1h"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as counting:
        try:
            wait_for(lambda: machine.peek(0, 0x2004))
            daemon.connect().close()  # greeted only once the subscription stands
            machine.configure("perf-cha")
            assert b"paused" in counting.stderr.readline()
            machine.configure("-perf-cha")
            assert b"running" in counting.stderr.readline()
        finally:
            counting.send_signal(signal.SIGINT)
        assert b"counted for only" in counting.stdout.read()


@needs("promtool")
def test_promtool_accepts_the_exposition(folder):
    write_expositions(folder)
    for path in folder.glob("*.prom"):
        with open(path) as exposition:
            subprocess.run(["promtool", "check", "metrics"], stdin=exposition, check=True)


@needs("prometheus-node-exporter")
def test_node_exporter_serves_the_exposition(folder):
    write_expositions(folder)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def scrape():
        try:
            with direct.open(f"http://{address}/metrics", timeout=20) as response:
                return response.read().decode()
        except OSError:
            return None

    command = ["prometheus-node-exporter", f"--web.listen-address={address}"]
    command += ["--collector.disable-defaults", "--collector.textfile"]
    with subprocess.Popen([*command, f"--collector.textfile.directory={folder}"]) as exporter:
        try:
            served = series(wait_for(scrape))
        finally:
            exporter.terminate()

    written = series("".join(path.read_text() for path in folder.glob("*.prom")))
    assert served["node_textfile_scrape_error"] == 0
    ours = [value for name, value in served.items() if name.startswith("ibsd_")]
    assert sorted(ours) == sorted(written.values())
