"""The poster sends each piece once, outlasts an outage in bounded space, and names each loss."""

import fcntl
import gzip
import os
import re
import subprocess

import pytest
from conftest import ibsctl, wait_for
from pyroscope import POSTER, StandIn, start_poster

NOON = 1769860800  # of 31 January 2026


class Fleet:
    def __init__(self, folder, server, recording):
        self.folder, self.server, self.recording, self.poster = folder, server, recording, None
        (folder / "pieces").mkdir()

    def start(self, *flags, **options):
        flags = ["--poll", 0.02, "--age", 0.01, *flags]
        self.poster = start_poster(self.folder, self.server.url + "/base/", *flags, **options)

    def stop(self):
        assert self.poster.poll() is None, self.log()
        self.poster.terminate()
        self.poster.wait()

    def add(self, minute, text=None):
        (draft := self.folder / "draft").write_text(self.recording if text is None else text)
        os.utime(draft, (NOON + 60 * (minute + 1),) * 2)
        return draft.rename(self.folder / f"pieces/cpu-20260131T12{minute:02}00.000Z.jsonl")

    def minutes(self):
        return [(int(post.query["from"]) - NOON) // 60 for post in self.server.taken]

    def spooled(self):
        return sorted(self.folder.glob("spool/*.pb.gz"))

    def log(self):
        return (self.folder / "poster.log").read_text()


@pytest.fixture(scope="module")
def recording():
    return ibsctl("--backend", "sim:zen4", "record", "--count", 50).stdout


@pytest.fixture
def fleet(folder, recording):
    with StandIn() as server:
        yield (fleet := Fleet(folder, server, recording))
        fleet.stop()


def test_each_piece_is_posted_once_as_pprof_even_across_a_restart(fleet):
    secrets = {"IBSD_PYROSCOPE_AUTHORIZATION": "Bearer made-up", "IBSD_PYROSCOPE_TENANT": "team"}
    fleet.add(0)
    fleet.start("--name", "web{region=eu}", env={**os.environ, **secrets})
    wait_for(lambda: fleet.minutes() and not fleet.spooled())
    fleet.stop()
    fleet.add(1)
    fleet.start()
    wait_for(lambda: 1 in fleet.minutes())
    assert fleet.minutes() == [0, 1] and fleet.log() == ""

    first, second = fleet.server.taken
    assert first.path == "/base/ingest" and b"chase_pointers" in gzip.decompress(first.body)
    times = {"from": str(NOON), "until": str(NOON + 60)}
    assert first.query == {"name": "web{region=eu}", "format": "pprof", "spyName": "ibsd", **times}
    assert [first.headers["Authorization"], first.headers["X-Scope-OrgID"]] == [*secrets.values()]
    assert "Authorization" not in second.headers


def test_a_piece_that_is_being_written_waits(fleet):
    fleet.add(0)
    with open(fleet.add(1)) as piece:
        fcntl.flock(piece, fcntl.LOCK_EX)
        fleet.start()
        wait_for(lambda: fleet.minutes() and not fleet.spooled())
        assert fleet.minutes() == [0]
    wait_for(lambda: fleet.minutes() == [0, 1])


@pytest.mark.parametrize("status", [None, 302, 400, 422, 503])
def test_an_outage_drops_only_the_oldest_and_says_which(fleet, status):
    fleet.server.status = status
    exported = ibsctl("export", "pprof", "-i", fleet.add(0), text=False).stdout
    fleet.start("--spool-size", 2.5 * len(exported) / 1e6)
    wait_for(lambda: "keeping the profiles" in fleet.log())
    for minute in 1, 2, 3:
        fleet.add(minute)
    wait_for(lambda: fleet.log().count("the spool is full") == 2)
    assert len(fleet.spooled()) == 2

    fleet.server.status = 200
    wait_for(lambda: not fleet.spooled(), 60)
    assert fleet.minutes() == [2, 3] or (status, fleet.minutes()) == (422, [3, 2])
    assert re.findall(r"dropped profile-\d+T12(\d\d)", fleet.log()) == ["00", "01"]
    assert fleet.log().count("can't post") == fleet.log().count("answers again") == 1


def test_a_profile_that_the_server_keeps_putting_off_is_kept_and_holds_nothing_up(fleet):
    fleet.server.too_large = [NOON]
    for minute in 0, 1, 2:
        fleet.add(minute)
    fleet.start()
    wait_for(lambda: fleet.minutes() == [1, 2])
    fleet.server.too_large = []
    wait_for(lambda: fleet.minutes() == [1, 2, 0])
    assert "rate limit" in fleet.log() and "dropped" not in fleet.log()


def test_what_can_never_arrive_is_named_and_holds_nothing_up(fleet):
    fleet.server.status, fleet.server.text = 422, "invalid_argument: outside of ingestion window"
    pieces = [fleet.add(0, "no recording\n"), fleet.add(1)]
    fleet.start()
    wait_for(lambda: "refused it: 422" in fleet.log() and not fleet.spooled())
    assert f"dropped {pieces[0].name}: " in fleet.log()

    fleet.server.status = 200
    for piece in pieces:
        piece.unlink()
    fleet.add(9)
    wait_for(lambda: fleet.minutes() == [9])
    assert "between 20260131T120100.000Z and 20260131T120900.000Z" in fleet.log()


def test_a_recorder_that_keeps_one_piece_loses_none(fleet):
    first, second = fleet.add(0), fleet.add(1)
    with open(second) as being_written:
        fcntl.flock(being_written, fcntl.LOCK_EX)
        fleet.start()
        wait_for(lambda: fleet.minutes() == [0])
        first.unlink()
    wait_for(lambda: fleet.minutes() == [0, 1])
    assert fleet.log() == ""


@pytest.mark.parametrize(
    "url, cure",
    [("", "IBSD_PYROSCOPE_URL"), ("127.0.0.1:1", "http://"), ("http://a:b@127.0.0.1:1", "AUTHOR")],
)
def test_a_wrong_address_is_refused_with_the_cure(folder, url, cure):
    command = [POSTER, f"--url={url}", "--pieces", folder, "--spool", folder]
    done = subprocess.run(command, capture_output=True, text=True, timeout=20)
    assert done.returncode == 2 and cure in done.stderr
