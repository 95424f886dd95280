"""ibsctl decode: register values in, one record out."""

import json

import pytest
from conftest import ibsctl

# A load from DRAM on Zen 4, as published in a tutorial on perf's raw dump.
DRAM_LOAD = ["IBS_OP_DATA=0x04F70200", "IBS_OP_DATA2=0x23", "IBS_OP_DATA3=0x1DC14D700A1"]
PEER_LOAD = ["IBS_OP_DATA2=0x2", "IBS_OP_DATA3=0x681d1700a1"]


def decode(model, *registers):
    done = ibsctl("decode", "--model", model, *registers)
    assert done.stderr == ""
    return json.loads(done.stdout)


def test_an_op_is_decoded_and_its_registers_are_kept():
    record = decode("zen4", "IBS_OP_RIP=0x401000", *DRAM_LOAD)
    assert (record["type"], record["ip"], record["mode"]) == ("ibs-op", "0x401000", "user")
    assert (record["tag_to_retire"], record["completion_to_retire"]) == (1271, 512)
    expected = {"op": "load", "level": "dram", "remote": False, "latency": 476, "page": "1G"}
    assert expected.items() <= record["mem"].items()
    assert record["raw"]["IBS_OP_DATA3"] == "0x1dc14d700a1"
    assert record.keys().isdisjoint({"origin", "cpu", "time", "weight", "branch"})


def test_the_same_bits_mean_what_the_model_says():
    assert decode("zen4", *PEER_LOAD)["mem"]["level"] == "peer-cache"
    assert decode("zen3", *PEER_LOAD)["mem"]["level"] == "miss-buffer"  # erratum 1293

    fetch = ["c0011030=00bf003c10001000", "c0011031=401000"]
    assert decode("zen2", *fetch)["icache_miss"] is True
    assert "icache_miss" not in decode("zen3", *fetch)  # erratum 1238


def test_any_spelling_gives_the_same_record():
    clean = decode("zen4", *PEER_LOAD)
    assert decode("ZEN4", " ibs_op_data2 = 2 ", "0xC0011037=0X000000681D1700A1\r") == clean


def test_a_cpuid_dump_is_a_model_even_with_ibs_turned_off(data):
    assert decode(data / "cpuid/zen4-genoa.json", *DRAM_LOAD) == decode("zen4", *DRAM_LOAD)
    assert decode(data / "cpuid/zen1-naples.json", *PEER_LOAD) == decode("zen2", *PEER_LOAD)


def test_a_register_without_its_valid_bit_is_not_decoded_and_says_so():
    done = ibsctl("decode", "--model", "zen4", "IBS_DC_LINADDR=0x1000")
    assert "mem" not in json.loads(done.stdout)
    assert "IBS_OP_DATA3" in done.stderr


@pytest.mark.parametrize(
    "arguments, status, reason",
    [
        ("IBS_OP_DATA=1", 2, "--model zen4"),
        ("--model zen9 IBS_OP_DATA=1", 2, "zen5"),
        ("--model spr IBS_OP_DATA=1", 2, "has no IBS"),
        ("--model zen4", 2, "at least one register"),
        ("--model zen4 IBS_OP_DATA", 2, "REGISTER=VALUE"),
        ("--model zen4 IBS_OP_DATA9=1", 2, "IBS_OP_DATA3"),
        ("--model zen4 IBS_OP_DATA=", 2, "hexadecimal"),
        ("--model zen4 IBS_OP_DATA=-1", 2, "hexadecimal"),
        ("--model zen4 IBS_OP_DATA=10000000000000000", 2, "16 hexadecimal digits"),
        ("--model zen4 IBS_OP_DATA=1 c0011035=2", 2, "twice"),
        ("--model zen4 IBS_OP_DATA=1 IBS_FETCH_CTL=2", 2, "other unit"),
        ("--model zen4 IBS_OP_CTL=0x2186a IBS_OP_DATA=1", 1, "valid bit"),
        ("--model zen3 IBS_FETCH_LINADDR=0", 1, "erratum 1197"),
    ],
)
def test_a_mistake_ends_in_one_line_that_names_it(arguments, status, reason):
    done = ibsctl("decode", *arguments.split(), status=status)
    assert done.stdout == ""
    assert reason in done.stderr and done.stderr.count("\n") == 1
