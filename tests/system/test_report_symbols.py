"""Names for the addresses of real programs. Samples are made up; layouts are the loader's."""

import json
import os
import pathlib
import re
import shutil

import pytest
from binaries import build_id, run
from conftest import SOURCE, ibsctl, needs_root
from recordings import PID, access, column, mapping, recording, sample

PROGRAM = SOURCE / "tests/system/programs/whereabouts.c"
BOOT_ID = pathlib.Path("/proc/sys/kernel/random/boot_id").read_text().strip()
NAMES = ["in_program", "hidden_in_library"]


def build(folder, *flags, compiler="cc"):
    folder.mkdir(exist_ok=True)
    common = [compiler, "-g", "-O1", "-Wl,--build-id", PROGRAM]
    library = [flag for flag in flags if flag != "-no-pie"]
    run(*common, *library, "-DLIBRARY", "-fPIC", "-shared", "-o", folder / "libwhere.so")
    run(*common, *flags, f"-L{folder}", "-lwhere", "-Wl,-rpath,$ORIGIN", "-o", folder / "where")
    return folder / "where"


class Process:
    """What a run of the program says of itself."""

    def __init__(self, program):
        first, *maps = run(program).splitlines()
        addresses = [int(word, 16) for word in first.split()]
        self.program, self.library, self.libc, self.counters, self.zeroes = addresses
        self.maps = [self.parse(*line.split(maxsplit=5)) for line in maps]

    @staticmethod
    def parse(span, rights, offset, _device, _inode, path="//anon"):
        start, end = (int(word, 16) for word in span.split("-"))
        code = "x" in rights
        found = build_id(path) if code and os.path.isfile(path) else None
        return mapping(start, end, path, int(offset, 16), data=not code, build_id=found)

    def recording(self, **start):
        samples = [sample(self.program + 1, weight=2), sample(self.library + 1)]
        return recording(samples, self.maps, **start)


def named(text, *flags, view="functions"):
    done = ibsctl("report", view, "--json", *flags, input=text)
    return json.loads(done.stdout), done.stderr


def names(text, *flags):
    result, warnings = named(text, *flags)
    return column(result, "symbol"), warnings


def line_of(words):
    lines = PROGRAM.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if words in line)


def loads(process):
    pairs = [(process.program, process.counters, 2), (process.library, process.zeroes, 1)]
    samples = [access(ip, "load", data, weight=weight) for ip, data, weight in pairs]
    return named(recording(samples, process.maps), view="mem")[0]


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("cc", []),
        ("cc", ["-no-pie"]),
        ("cc", ["-fuse-ld=lld"]),
        ("cc", ["-fuse-ld=lld", "-no-pie"]),
        ("cc", ["-gz", "-Wl,-z,noseparate-code"]),
        ("clang", []),
    ],
)
def test_functions_lines_and_variables(tmp_path, compiler, flags):
    program = build(tmp_path / "my app", *flags, compiler=compiler)
    result = loads(Process(program))
    assert column(result, "symbol") == NAMES
    assert column(result, "object") == ["where", "libwhere.so"]
    assert column(result, "data") == ["counters", "zeroes"]
    for row in result["rows"]:
        assert row["file"].endswith("whereabouts.c")
        assert row["line"] - line_of(f"*{row['symbol']}(void)") in range(4)
    assert f"{int(result['rows'][0]['address'], 16):016x} t in_program" in run("nm", program)


def test_system_library_has_its_plainest_name(tmp_path):
    process = Process(build(tmp_path))
    assert names(recording([sample(process.libc)], process.maps)) == (["fopen"], "")


def test_stripped_binary_gives_offsets(tmp_path):
    program = build(tmp_path)
    address = int(re.search(r"(\w+) t in_program", run("nm", program))[1], 16)
    run("strip", program)
    found, hint = names(Process(program).recording())
    assert found == [f"where+{address:#x}", NAMES[1]]
    assert hint.count("\n") == 1 and f"functions in {program} have no names; install" in hint


def split_debug(program, debug):
    debug.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)


@pytest.mark.parametrize("place", ["where.debug", ".debug/where.debug"])
@pytest.mark.parametrize("style", ["sha1", "none"])
def test_debug_link_is_followed_only_to_the_right_file(tmp_path, place, style):
    program = build(tmp_path, f"-Wl,--build-id={style}")
    split_debug(program, tmp_path / place)
    process = Process(program)
    first = loads(process)["rows"][0]
    assert first["symbol"] == "in_program" and "line" in first

    other = build(tmp_path / "other", f"-Wl,--build-id={style}", "-Din_program=impostor")
    run("objcopy", "--only-keep-debug", other, tmp_path / place)
    assert loads(process)["rows"][0]["symbol"].startswith("where+0x")


def test_debug_file_is_found_by_build_id(tmp_path):
    program = build(tmp_path)
    found = build_id(program)
    split_debug(program, tmp_path / f"root/usr/lib/debug/.build-id/{found[:2]}/{found[2:]}.debug")
    assert names(Process(program).recording(), "--symfs", tmp_path / "root") == (NAMES, "")


@pytest.mark.parametrize("style", ["sha1", "none"])
def test_changed_binary_warns_and_is_never_misnamed(tmp_path, style):
    program = build(tmp_path, f"-Wl,--build-id={style}")
    for path in (program, tmp_path / "libwhere.so"):
        os.utime(path, (10**9, 10**9))
    text = Process(program).recording(wall_time="2020-01-01T00:00:00Z")
    assert names(text) == (NAMES, "")

    os.replace(build(tmp_path / "new", f"-Wl,--build-id={style}", "-Din_program=impostor"), program)
    (first, second), warnings = names(text)
    assert first.startswith("where+0x") and second == NAMES[1]
    assert warnings.count("\n") == 1 and f"{program} has changed" in warnings


@pytest.mark.parametrize("layout", ["tree", "flat"])
def test_symfs_holds_another_hosts_files(tmp_path, layout):
    here, root = tmp_path / "here", tmp_path / "root"
    text = Process(build(here)).recording()
    shutil.copytree(here, f"{root}{here}" if layout == "tree" else root)
    shutil.rmtree(here)
    assert "--symfs" in names(text)[1]
    assert names(text, "--symfs", root) == (NAMES, "")


def test_container_file_wins_over_the_hosts_at_the_same_path(tmp_path):
    here, root = tmp_path / "here", tmp_path / "root"
    process = Process(build(here))
    shutil.copytree(here, f"{root}{here}")
    build(here, "-Din_program=impostor")
    process.maps = [{**record, "root": str(root)} for record in process.maps]
    assert names(process.recording()) == (NAMES, "")


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.write_bytes(b"\x7fELF")])
def test_path_that_is_no_binary_only_warns(tmp_path, make):
    make(tmp_path / "odd")
    text = recording([sample(0x1010)], [mapping(0x1000, 0x2000, tmp_path / "odd")])
    found, warnings = names(text)
    assert found == ["odd+0x10"] and "no names" in warnings


def test_later_mapping_replaces_only_what_it_overlaps():
    samples = [sample(address) for address in (0x1000, 0x2000, 0x3000)]
    text = recording(
        [*samples, mapping(0x2000, 0x3000, "[new]"), *samples], [mapping(0x1000, 0x4000, "[old]")]
    )
    rows = {row["symbol"]: row["samples"] for row in named(text)[0]["rows"]}
    assert rows == {"[old]+0x1000": 2, "[old]+0x2000": 1, "[new]+0x2000": 1, "[old]+0x3000": 2}


@pytest.mark.parametrize(
    "mangled, readable",
    [
        ("_ZN2ns6WidgetIiE4drawEPKc", "ns::Widget<int>::draw"),
        ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
        (
            "_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h9f2b7c1d5e3a8046E",
            "app::main::{{closure}}",
        ),
        ("_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"),
        ("_Znonsense", "_Znonsense"),
    ],
)
def test_cpp_and_rust_names_are_demangled(tmp_path, mangled, readable):
    program = build(tmp_path)
    run("objcopy", f"--redefine-sym=in_program={mangled}", program)
    assert names(Process(program).recording())[0][0] == readable


def test_jit_code_is_named_by_its_perf_map(tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / f"tmp/perf-{PID}.map").write_bytes(
        b"7000 100 stale\n7000 40 LazyCompile:*fib app.js:1\r\n\nnonsense\n0x7200 0x10 caf\xe9\n"
    )
    samples = [sample(0x7010, weight=3), sample(0x7200, weight=2), sample(0x7300)]
    text = recording(samples, [mapping(0x7000, 0x8000, "//anon")])
    expected = ["LazyCompile:*fib app.js:1", "caf\ufffd", "[anon]+0x7300"]
    assert names(text, "--symfs", tmp_path) == (expected, "")


@pytest.mark.parametrize("view", ["functions", "lines"])
def test_jit_function_is_one_row_wherever_and_however_often_it_was_compiled(tmp_path, view):
    (tmp_path / "tmp").mkdir()
    (tmp_path / f"tmp/perf-{PID}.map").write_text("7000 40 fib\n7100 80 fib\n7200 10 other\n")
    (tmp_path / f"tmp/perf-{PID + 1}.map").write_text("7300 40 fib\n")
    maps = [mapping(0x7000, 0x8000, "//anon", pid=pid) for pid in (PID, PID + 1)]
    samples = [sample(0x7010), sample(0x7110), sample(0x7310, pid=PID + 1), *[sample(0x7200)] * 2]
    result, _ = named(recording(samples, maps), "--symfs", tmp_path, view=view)
    assert [(row["symbol"], row["samples"]) for row in result["rows"]] == [("fib", 3), ("other", 2)]
    assert not {"kind", "inlined"} & set(result["rows"][0])


def test_function_ends_where_another_or_a_new_mapping_begins(tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / f"tmp/perf-{PID}.map").write_text("7000 70 outer\n7020 10 inner\n")
    sweep = [sample(address) for address in range(0x7000, 0x7070)]
    later = mapping(0x7050, 0x7060, tmp_path / "missing")
    text = recording([*sweep, later, *sweep, *sweep[::-1]], [mapping(0x7000, 0x8000, "//anon")])
    rows = named(text, "--symfs", tmp_path)[0]["rows"]
    assert [(row["symbol"], row["samples"]) for row in rows[:2]] == [("outer", 256), ("inner", 48)]


@needs_root
def test_kernel_names_are_used_only_for_their_own_boot():
    found = re.search(r"^(f\w+) T schedule$", pathlib.Path("/proc/kallsyms").read_text(), re.M)
    if not found:
        pytest.skip("needs the addresses in /proc/kallsyms")
    samples = [sample(int(found[1], 16) + 4)]
    assert names(recording(samples, [], boot_id=BOOT_ID)) == (["schedule"], "")
    (name,), warning = names(recording(samples, [], boot_id="another"))
    assert name.startswith("[kernel]+0x") and "kallsyms" in warning


def test_another_hosts_kernel_is_named_by_its_kallsyms(tmp_path):
    (tmp_path / "kallsyms").write_text(
        "ffffffff81000000 T start\nffffffff81000100 t next\nffffffffc0000000 t probe\t[driver]\n"
    )
    addresses = [0xFFFFFFFF810000FF, 0xFFFFFFFFC0000010, 0xFFFFFFFFA0000000]
    text = recording([sample(address) for address in addresses], [])
    expected = ["start", "probe", "[kernel]+0xffffffffa0000000"]
    assert names(text, "--symfs", tmp_path) == (expected, "")


def test_process_that_ended_is_forgotten():
    ended = {"type": "exit", "pid": PID, "time": 2 * 10**9}
    text = recording([sample(0x1000), ended, sample(0x1000)], [mapping(0x1000, 0x2000, "[old]")])
    assert sorted(names(text)[0]) == ["[old]+0x1000", "[unknown]+0x1000"]
