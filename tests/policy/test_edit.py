import re
import signal
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tools import run

from conda_xla_env.common.errors import Error
from conda_xla_env.flags import flag_key, variable_key
from conda_xla_env.policy import load, names
from conda_xla_env.policy.edit import Editor

LAYOUTS = [
    "",
    "# one",
    "# one\nxla_flags:   # two\n    # three\n    xla_dump_to: 'a # b'  # four\n\n    xla_a: 010\n# five\njax:\n",
    "xla_flags: {xla_dump_to: x, xla_a: 010}  # one\ngc_guard: log # two\npresets: dali # three\n",
    "xla_flags: {  # one\n  xla_dump_to: x,  # two\n  xla_a: 010,  # three\n}\n",
    "xla_flags:\n- --xla_dump_to=x  # one\n# two\n- --xla_a=010 --xla_b\npresets:\n  - dali  # three\n",
    "xla_flags: |  # one\n  --xla_dump_to=x\n  --xla_a=010\n\n# two\nenv: null # three\n",
    "xla_flags: --xla_dump_to=x --xla_a=010 # é one\nenv: {}\n",
    "xla_flags:\n  xla_a:\n    - p  # one\n    - q  # two\n  xla_dump_to: |\n    x\nrules:\n  - gc_guard: log  # three\n",
    '{"xla_flags": "--xla_a=010", "env": {"JAX_ENABLE_X64": "1"}}',
    "  ENV:\n    jax_enable_x64: 1  # one\n",
]
NAMES = st.sampled_from(["xla_dump_to", "xla_a", "xla_new", "gc_guard", "enable_x64", "NCCL_A"])
TEXT = st.text(st.characters(exclude_characters="\0$#", exclude_categories=["Cs"]), max_size=8)
TRICKY = st.sampled_from(["", "null", "~", "a b", "a,b", "a: b", "-", "[", "'", '"', "*a", "a\nb"])


def comments(text):
    return sorted(re.findall(r"# (?:é )?(?:one|two|three|four|five)", text))


def settings_of(text):
    settings = load.load("p", text).rules[0].settings
    return {setting.name: [value.text for value in setting.values] for setting in settings}


@pytest.mark.parametrize("text", LAYOUTS)
@given(edits=st.lists(st.tuples(NAMES, st.none() | TRICKY | TEXT), max_size=4))
def test_edits_change_what_they_name_and_keep_every_comment(text, edits):
    editor, expected = Editor("p", text), settings_of(text)
    for written, value in edits:
        found = names.classify(written)
        name = found.key.name
        if value is None:
            assert editor.unset(found.key) == (expected.pop(name, None) is not None)
        else:
            expected[name] = ["fatal" if written == "gc_guard" else value]
            editor.set(found, expected[name])
    assert settings_of(editor.text) == expected
    assert comments(editor.text) == comments(text)


@pytest.mark.parametrize("text", LAYOUTS)
def test_presets_and_rules_can_be_added_to_any_layout(text):
    editor = Editor("p", text)
    editor.add_preset("debug")
    editor.remove_preset("dali")
    editor.add_rule(
        {"jaxlib": "==0.5.3"}, "a: b", {flag_key("xla_a"): [""], variable_key("JAX_A"): None}
    )
    policy = load.load("p", editor.text)
    assert list(policy.presets) == ["debug"]
    assert policy.rules[-1].when == {"jaxlib": ("==0.5.3",)}
    assert [(s.name, s.reason) for s in policy.rules[-1].settings] == [
        ("xla_a", "a: b"),
        ("JAX_A", "a: b"),
    ]
    assert comments(editor.text) == comments(text)


def test_an_edit_that_would_change_an_alias_too_is_refused():
    editor = Editor("p", "xla_flags: &a {xla_a: 1}\nrules: [{xla_flags: *a}]\n")
    with pytest.raises(Error, match="make this change by hand"):
        editor.set(names.classify("xla_a"), ["2"])


def test_set_keeps_the_encoding_the_mode_and_a_link(env, tmp_path):
    real = tmp_path / "real.yaml"
    real.write_bytes("gc_guard: allow  # é\r\n".encode("utf-16"))
    real.chmod(0o640)
    env.policy.parent.mkdir(parents=True)
    env.policy.symlink_to(real)
    env.cli("set", "gc_guard=LOG")
    assert real.read_bytes() == "gc_guard: log  # é\r\n".encode("utf-16")
    assert real.stat().st_mode & 0o777 == 0o640
    assert env.policy.is_symlink()


def test_sixteen_sets_at_once_lose_nothing(env):
    env.write("# one\n")
    command = [sys.executable, "-m", "conda_xla_env", "set", "-p", str(env)]
    writers = [subprocess.Popen([*command, f"NCCL_{n}={n}"]) for n in range(16)]
    assert [writer.wait() for writer in writers] == [0] * 16
    assert settings_of(env.policy.read_text()) == {f"NCCL_{n}": [str(n)] for n in range(16)}
    assert env.policy.read_text().startswith("# one\n")
    assert [path.name for path in env.policy.parent.iterdir()] == ["policy.yaml"]


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_set_that_is_killed_leaves_the_old_file_and_blocks_no_one(env, step):
    old = env.write("gc_guard: log  # one\n").read_text()
    script = f"""if True:
        import os, sys
        from conda_xla_env.cli.main import main
        os.{step} = lambda *_: os.kill(os.getpid(), 9)
        main(["set", "-p", sys.argv[1], "NCCL_A=1"])
    """
    run(sys.executable, "-c", script, env, status=-signal.SIGKILL)
    assert env.policy.read_text() == old
    env.cli("set", "NCCL_B=2")
    assert env.policy.read_text() == old + "env:\n  NCCL_B: 2\n"


@pytest.mark.parametrize(
    "text",
    [*LAYOUTS, "profiles:  # one\n", "profiles:\n  P:  # one\n  q: {}\n", "profiles: {p: {}}"],
)
def test_a_profile_can_be_made_and_edited_in_any_layout(text):
    editor = Editor("p", text, "p")
    for name, value in (("xla_a", "1"), ("NCCL_A", "2"), ("xla_b", "3"), ("xla_a", "4")):
        editor.set(names.classify(name), [value])
    editor.add_preset("dali")
    editor.enforce(flag_key("xla_a"))
    editor.give_reason(flag_key("xla_a"), "why")
    assert editor.unset(flag_key("xla_b"))
    profile = load.load("p", editor.text).profiles["p"]
    found = [(s.name, s.values[0].text, s.reason) for s in profile.rules[0].settings]
    assert found == [("xla_a", "4", "why"), ("NCCL_A", "2", "")]
    assert ([*profile.presets], [*profile.enforce]) == (["dali"], [flag_key("xla_a")])
    assert (settings_of(editor.text), comments(editor.text)) == (settings_of(text), comments(text))


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_an_edit_keeps_the_encoding_its_byte_order_and_its_mark(env, encoding, mark):
    env.write(f"{mark}gc_guard: allow  # é\r\n".encode(encoding))
    env.cli("set", "gc_guard=log")
    assert env.policy.read_bytes() == f"{mark}gc_guard: log  # é\r\n".encode(encoding)
