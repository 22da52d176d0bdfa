"""LIBTPU_INIT_ARGS, flag by flag. Nothing here may load libtpu: it can query a metadata address."""

import os
import struct

import pytest
from support.plans import effective

from conda_xla_env.activation.plan import Plan

NAME = "LIBTPU_INIT_ARGS"
SPELLINGS = [
    "libtpu_flags: {xla_tpu_a: 1, xla_enable_b: true}",
    "libtpu_flags: [--xla_tpu_a=1, --xla_enable_b=true]",
    "libtpu_flags: --xla_tpu_a=1 --xla_enable_b=true",
    f"env: {{{NAME}: --xla_tpu_a=1 --xla_enable_b=true}}",
]


@pytest.fixture
def env(env):
    env.site = env.record_package("jaxlib", "0.10.2").parent
    return env


@pytest.mark.parametrize("policy", SPELLINGS)
@pytest.mark.parametrize(
    ("own", "merged"),
    [
        ("--xla_tpu_c=3", "--xla_tpu_a=1 --xla_enable_b=true --xla_tpu_c=3"),
        ("--xla_tpu_a=-2", "--xla_enable_b=true --xla_tpu_a=-2"),
        ("--c 3 -xla_tpu_a=2  --noxla_enable_b", "--c 3 -xla_tpu_a=2  --noxla_enable_b"),
        ("stray --xla_tpu_a=2", "--xla_enable_b=true stray --xla_tpu_a=2"),
    ],
)
def test_the_users_flags_follow_and_win_and_come_back(env, policy, own, merged):
    found = effective(env, policy, **{NAME: own})
    assert (found.plan.environ[NAME], found.findings) == (merged, [])
    assert Plan(found.plan.environ).environ[NAME] == own
    edited = found.plan.environ | {NAME: f"{merged} --later"}
    assert Plan(edited).environ[NAME] == f"{own} --later"


def test_the_stronger_layer_wins_in_either_spelling(env):
    env.write("libtpu_flags: {xla_tpu_a: 0, xla_tpu_z: 0}", "policy.d/a.yaml")
    assert (
        effective(env, SPELLINGS[3]).plan.environ[NAME]
        == "--xla_tpu_a=1 --xla_enable_b=true --xla_tpu_z=0"
    )
    env.write(SPELLINGS[3], "policy.d/a.yaml")
    assert (
        effective(env, "libtpu_flags: {xla_tpu_a: 5}").plan.environ[NAME]
        == "--xla_enable_b=true --xla_tpu_a=5"
    )


def test_enforcing_one_flag_or_the_whole_variable(env):
    own = {NAME: "--xla_enable_b=false --c"}
    one = effective(env, f"{SPELLINGS[0]}\nenforce: [xla_enable_b]", **own)
    assert one.plan.environ[NAME] == "--xla_tpu_a=1 --xla_enable_b=true --c"
    whole = effective(env, f"{SPELLINGS[3]}\nenforce: [{NAME}]\nlibtpu_flags: {{z: 1}}", **own)
    assert whole.plan.environ[NAME] == "--xla_tpu_a=1 --xla_enable_b=true"
    assert Plan(whole.plan.environ).environ[NAME] == own[NAME]


@pytest.mark.parametrize("policy", SPELLINGS[:3])
def test_set_unset_and_show(env, policy):
    env.write(f"{policy}\nxla_flags: [--xla_dump_to=/tmp]")
    env.cli(
        "set", "--xla_tpu_c=3", "libtpu_flags.xla_enable_b=false", "--enforce", "--reason", "why"
    )
    env.cli("unset", "xla_tpu_a")
    shown = env.json("show")
    assert set(shown["variables"][NAME].split()) == {"--xla_tpu_c=3", "--xla_enable_b=false"}
    assert {s["name"] for s in shown["settings"] if s["enforced"] and s["reason"]} == {
        "xla_tpu_c",
        "xla_enable_b",
    }
    env.cli("unset", "xla_enable_b")
    assert "xla_enable_b" not in env.policy.read_text()


def test_import(env):
    script = f'export {NAME}="${NAME} --xla_tpu_a=1 --xla_enable_b"\n{NAME}+=" --xla_tpu_a 2"'
    assert env.json("import", "--strict", "-", input=script)["imported"] == {
        "xla_tpu_a": "2",
        "xla_enable_b": "true",
        NAME: "--xla_tpu_a=1 --xla_enable_b --xla_tpu_a 2",
    }
    assert "libtpu_flags:" in env.policy.read_text()


@pytest.mark.parametrize(
    ("policy", "removal"), [(SPELLINGS[0], "unset -p"), (SPELLINGS[3], "# delete xla_enable_b at")]
)
def test_bisect(env, policy, removal):
    env.write(policy)
    test = f'case "${NAME}" in *xla_enable_b*"--c 3"*) exit 1; esac'
    found = env.json("bisect", "--", "sh", "-c", test, env={NAME: "--c 3 --d"})
    assert found["culprits"] == ["xla_enable_b", "c"]
    assert removal in found["removal"][0]
    assert found["removal"][1] == f"export {NAME}=--d"


def elf_file(*symbols):
    """The least that a reader of symbols needs: a header, one section header and a string table.

    The text after the table stands for the library's data, where a name is no symbol.
    """
    table = b"\0" + b"".join(symbol.encode() + b"\0" for symbol in symbols)
    header = struct.pack(
        "<4sBBB9xHHIQQQIHHHHHH", b"\x7fELF", 2, 1, 1, 3, 62, 1, 0, 0, 64, 0, 64, 0, 0, 64, 1, 0
    )
    section = struct.pack("<IIQQQQIIQQ", 0, 3, 0, 0, 128, len(table), 0, 0, 1, 0)
    return header + section + table + b"FLAGS_xla_tpu_scoped_vmem_limit_kb\0"


def test_names_are_checked_against_the_symbol_table(env, home):
    (env.site / "libtpu").mkdir()
    (env.site / "libtpu/libtpu.so").write_bytes(
        elf_file(
            "FLAGS_xla_tpu_scoped_vmem_limit_kib",
            "_ZN3xla33FLAGS_xla_enable_async_all_gatherE",
            "RETIRED_FLAGS_nd_collector",
        )
    )
    env.cli("init")
    env.cli("set", "xla_tpu_scoped_vmem_limit_kib=1", "xla_enable_async_all_gather=true")
    assert env.json("check")["findings"] == []
    own = "--xla_tpu_scoped_vmem_limit_kb=1 --xla_dump_to=/a --nd_collector"
    remedies = [(f["code"], f["remedy"]) for f in env.json("check", env={NAME: own})["findings"]]
    assert remedies == [
        ("unknown-flag", "did you mean --xla_tpu_scoped_vmem_limit_kib?"),
        ("unknown-flag", "it is one of XLA's own, so move it to XLA_FLAGS"),
        ("dead-flag", "delete it"),
    ]
    (entry,) = home.glob(".cache/conda-xla-env/libtpu-*")
    before = os.stat(entry)
    env.cli("check")
    assert os.stat(entry).st_ino == before.st_ino


@pytest.mark.parametrize("content", [b"", b"\x7fELF\x02\x01", b"\x7fELF\x02\x01" + b"\xff" * 99])
def test_a_library_with_no_symbols_judges_nothing(env, tmp_path, content):
    (tmp_path / "libtpu.so").write_bytes(content)
    own = {NAME: "--anything", "TPU_LIBRARY_PATH": str(tmp_path / "libtpu.so")}
    assert env.json("check", env=own)["findings"] == []


def test_one_flag_can_be_withdrawn_from_the_whole_text(env):
    env.write(SPELLINGS[3])
    assert f"with `conda-xla set -p {env} xla_tpu_a=null`" in env.cli("unset", "xla_tpu_a").stderr
    env.cli("set", "xla_tpu_a=null")
    assert env.json("show")["variables"][NAME] == "--xla_enable_b=true"
