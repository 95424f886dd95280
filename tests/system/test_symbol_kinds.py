"""Each kind of name, judged by binutils or by the language's own tools."""

import collections
import lzma
import os
import random
import re
import struct

import pytest
from binaries import (
    BASE,
    INLINING,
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
from conftest import ibsctl
from recordings import PID, mapping, recording, sample

TWO_FUNCTIONS = """
volatile long sink;
__attribute__((noinline)) static void first(long n) { while (n--) sink += n; }
__attribute__((noinline)) static void second(long n) { while (n--) sink ^= n; }
int main(int count, char **words) { first(count); second(count); }
"""

GO = """package main
var n int
//go:noinline
func churn() {
    for i := 0; i < 1000; i++ {
        n += i ^ n
    }
}
func main() { churn() }
"""


JIT_CODE = mapping(0x7000, 0x8000, "//anon")


def samples_by_line(text):
    """A line has several rows if the compiler counts it to several inlined functions."""
    found = collections.Counter()
    for row in rows(text, view="lines"):
        found[os.path.basename(row.get("file", "")), row.get("line")] += row["samples"]
    return found


def messages(text, *flags):
    return ibsctl("report", "functions", *flags, input=text).stderr


def frames_by_symbolizer(program, addresses):
    """For each address (function, line) of its frames, outermost first."""
    text = run("llvm-symbolizer-19", "-e", program, *map(hex, addresses), cwd=program.parent)
    frames = (re.findall(r"(.+)\n.*:(\d+):\d+", block) for block in text.strip().split("\n\n"))
    return [[(name, int(line)) for name, line in reversed(found)] for found in frames]


@pytest.mark.parametrize(
    "compiler, flags",
    [("cc", []), ("cc", ["-gdwarf-4", "-gz"]), ("cc", ["-gsplit-dwarf"]), ("clang", [])],
    ids=str,
)
def test_inlined_frames_are_those_of_llvm(tmp_path, compiler, flags):
    program = compile_text(tmp_path / "app", INLINING, *flags, compiler=compiler)
    span = functions(program)["outer"]
    expected = frames_by_symbolizer(program, span)
    assert max(map(len, expected)) == 3

    text = sampled(program, span)
    folded = (line.split() for line in ibsctl("export", "folded", input=text).stdout.splitlines())
    stacks = collections.Counter(";".join(["app", *dict(frames)]) for frames in expected)
    assert {stack: int(weight) for stack, weight in folded} == stacks
    lines = collections.Counter(("app.c", frames[-1][1]) for frames in expected if frames[-1][1])
    assert {key: count for key, count in samples_by_line(text).items() if key[1]} == lines


def test_function_without_a_name_is_one_row(tmp_path):
    program = compile_text(tmp_path / "app", TWO_FUNCTIONS)
    spans = [functions(program)[name] for name in ("first", "second")]
    run("strip", program)
    found = samples_by_name(sampled(program, [*spans[0], *spans[1]]))
    assert found == {f"app+{span.start:#x}": len(span) for span in spans}


def test_minidebuginfo_names_a_stripped_program(tmp_path):
    program = compile_text(tmp_path / "app", TWO_FUNCTIONS)
    span = functions(program)["first"]
    run("objcopy", "--only-keep-debug", program, tmp_path / "mini")
    run("objcopy", "-S", "--keep-symbol=first", tmp_path / "mini")
    (tmp_path / "mini.xz").write_bytes(lzma.compress((tmp_path / "mini").read_bytes()))
    run("objcopy", "-S", f"--add-section=.gnu_debugdata={tmp_path}/mini.xz", program)
    assert samples_by_name(sampled(program, span)) == {"first": len(span)}


@pytest.mark.parametrize(
    "flags", [[], ["-no-pie", "-Wl,-z,now"], ["-Wl,-z,ibtplt"], ["-fuse-ld=lld"]], ids=str
)
def test_plt_stubs_are_named_as_objdump_names_them(tmp_path, flags):
    text = "#include <stdlib.h>\nint main(int n, char **v) { return atol(*v) + rand(); }"
    program = compile_text(tmp_path / "app", text, *flags)
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", run("objdump", "-d", program), re.M)
    assert "rand@plt" in dict(stubs).values()
    addresses = [int(at, 16) + n for number, (at, _) in enumerate(stubs) for n in range(number + 1)]
    expected = {name: number + 1 for number, (_, name) in enumerate(stubs)}
    assert samples_by_name(sampled(program, addresses)) == expected


def test_only_overloaded_functions_show_their_parameters(tmp_path):
    text = """
    #define KEPT __attribute__((noipa))
    struct box { int get(); int get() const; int size(); };
    KEPT int box::get() { return 1; }
    KEPT int box::get() const { return 2; }
    KEPT int box::size() { return 3; }
    KEPT int add(int a) { return a + 1; }
    KEPT int add(long a) { return a + 2; }
    KEPT int add_all(long a) { return a + 3; }
    int main() {}
    """
    program = compile_text(tmp_path / "app", text, compiler="c++", suffix=".cc")
    starts = [span.start for name, span in functions(program).items() if name.startswith("_Z")]
    expected = {"box::get()", "box::get() const", "box::size", "add(int)", "add(long)", "add_all"}
    assert set(samples_by_name(sampled(program, starts))) == expected


def test_name_that_would_demangle_to_terabytes_is_cut(tmp_path):
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    bomb = "_Z1fI1AIiiE" + "".join(f"S0_IS{n}_S{n}_E" for n in digits[1:]) + "Evv"
    program = compile_text(tmp_path / "app", TWO_FUNCTIONS)
    start = functions(program)["first"].start
    run("objcopy", f"--redefine-sym=first={bomb}", program)
    (name,) = samples_by_name(sampled(program, [start]))
    assert name.startswith("f<A<int, int>, A<A<") and name.endswith("...") and len(name) < 5000


@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_stripped_go_program_keeps_its_names(tmp_path, mode):
    (tmp_path / "main.go").write_text(GO)
    program = tmp_path / "app"
    environment = {"HOME": str(tmp_path), **os.environ, "CGO_ENABLED": "0"}
    run("go", "build", f"-buildmode={mode}", "-o", "app", "main.go", cwd=tmp_path, env=environment)
    spans = {name: functions(program)[name] for name in ("main.churn", "runtime.mallocgc")}
    with_dwarf = samples_by_line(sampled(program, spans["main.churn"]))
    run("strip", program)
    found = samples_by_name(sampled(program, [at for span in spans.values() for at in span]))
    assert found == {name: len(span) for name, span in spans.items()}
    assert ("main.go", 6) in with_dwarf
    assert samples_by_line(sampled(program, spans["main.churn"])) == with_dwarf


def test_kernel_functions_belong_to_their_module(tmp_path):
    (tmp_path / "kallsyms").write_text(
        "ffffffff81000000 T probe\nffffffffc0000000 t probe\t[xfs]\n"
        "ffffffffc0100000 t probe\t[kvm]\n"
    )
    addresses = [0xFFFFFFFF81000010, 0xFFFFFFFFC0000010, 0xFFFFFFFFC0100010]
    found = rows(recording([sample(address) for address in addresses], []), "--symfs", tmp_path)
    objects = collections.Counter((row["symbol"], row["object"]) for row in found)
    assert objects == {("probe", name): 1 for name in ("[kernel]", "[xfs]", "[kvm]")}


def test_module_is_known_by_its_map_without_kallsyms():
    module = mapping(0xFFFFFFFFC0000000, 0xFFFFFFFFC0010000, "[ath9k]", pid=0)
    samples = [sample(0xFFFFFFFFC0000010, weight=2), sample(0xFFFFFFFFC0010010)]
    assert [row["object"] for row in rows(recording(samples, [module]))] == ["[ath9k]", "[kernel]"]


@pytest.mark.parametrize("flags, keeps_names", [([], True), (["-shared", "-fPIC"], False)])
def test_code_on_huge_pages_keeps_its_names_only_in_a_program(tmp_path, flags, keeps_names):
    """In the place of a library there may as well be JIT code, after dlclose()."""
    program = compile_text(tmp_path / "app", TWO_FUNCTIONS, *flags)
    code = code_mapping(program)
    moved = mapping(int(code["start"], 16), int(code["end"], 16), "//anon")
    address = BASE + functions(program)["first"].start
    text = recording([sample(address)], [code, {**moved, "data": True}, moved])
    assert list(samples_by_name(text)) == ["first" if keeps_names else f"[anon]+{address:#x}"]


def test_child_has_the_names_of_its_parents_jit_code_until_it_execs(tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp/perf-77.map").write_text("7000 10 inherited\n7010 10 replaced\n")
    (tmp_path / f"tmp/perf-{PID}.map").write_text("7010 10 own\n")
    forked = {"type": "process", "pid": PID, "time": 10**9, "parent": 77}
    execed = {"type": "process", "pid": PID, "time": 2 * 10**9}
    records = [forked, JIT_CODE, sample(0x7000), sample(0x7010), execed, JIT_CODE, sample(0x7000)]
    found = samples_by_name(recording(records, []), "--symfs", tmp_path)
    assert found == {"inherited": 1, "own": 1, "[anon]+0x7000": 1}


def test_jitdump_names_the_code_that_was_there_at_the_time(tmp_path):
    dump = tmp_path / f"jit-{PID}.dump"
    dump.write_bytes(jitdump()[:-3])
    text = recording(jitdump_samples(), [mapping(0x9000, 0xA000, dump), JIT_CODE])
    expected = [("[anon]+0x7000", 1), ("[anon]+0x7200", 1), ("new", 1), ("old", 2)]
    assert named_samples(text) == expected


@pytest.mark.parametrize(
    "runtime, flag",
    [("/opt/node", "--perf-basic-prof"), ("/jdk/libjvm.so", "Compiler.perfmap"), ("/x", "jitdump")],
)
def test_jit_code_without_names_says_which_flag_gives_them(tmp_path, runtime, flag):
    records = [JIT_CODE, sample(0x7000), mapping(0x1000, 0x2000, runtime)]
    for ending in ([], [{"type": "exit", "pid": PID}]):
        told = messages(recording(records + ending, []), "--symfs", tmp_path)
        assert told.count("\n") == 1 and flag in told


def damaged(original, generator):
    """Most of a small file is padding, so the damage goes where the bytes are not zero."""
    data = bytearray(original)
    places = [at for at, byte in enumerate(original) if byte]
    for at in generator.sample(places, generator.choice([1, 5, 40])):
        value = generator.choice([generator.getrandbits(8), generator.getrandbits(32), 2**64 - 1])
        size = generator.choice([1, 1, 2, 4, 8])
        data[at:at + size] = struct.pack("<Q", value)[:size]
    return data[: generator.randrange(len(data))] if generator.random() < 0.05 else data


def test_damaged_files_cost_only_their_own_names(tmp_path):
    program = compile_text(tmp_path / "app", INLINING)
    code = code_mapping(program, build_id=None)
    addresses = range(int(code["start"], 16), int(code["end"], 16), 16)
    generator, original = random.Random(1), program.read_bytes()
    records = []
    for number in range(int(os.environ.get("IBSD_DAMAGED_FILES", 200))):
        (tmp_path / f"damaged{number}").write_bytes(damaged(original, generator))
        records += [{**code, "path": str(tmp_path / f"damaged{number}")}, *map(sample, addresses)]
    good = sample(BASE + functions(program)["main"].start, comm="good")
    folded = ibsctl("export", "folded", input=recording([*records, code, good], [])).stdout
    assert "good;main 1" in folded.splitlines()


def test_debug_link_to_a_pipe_is_not_followed(tmp_path):
    program = compile_text(tmp_path / "app", TWO_FUNCTIONS)
    start = functions(program)["first"].start
    run("objcopy", "--only-keep-debug", program, tmp_path / "app.debug")
    run("objcopy", "-S", f"--add-gnu-debuglink={tmp_path}/app.debug", program)
    os.remove(tmp_path / "app.debug")
    os.mkfifo(tmp_path / "app.debug")
    assert list(samples_by_name(sampled(program, [start]))) == [f"app+{start:#x}"]
