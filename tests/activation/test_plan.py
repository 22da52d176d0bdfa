import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.environments import ours
from support.plans import applied, effective, only_message, result

from conda_xla_env.activation.cache import CompiledPolicy, CompiledSetting
from conda_xla_env.activation.plan import Plan
from conda_xla_env.common import state
from conda_xla_env.flags import Spec, flag_key, variable_key
from conda_xla_env.flags.grammar import names_a_file, write_flag

TEXT = st.text(st.sampled_from("ab=-+ \t\n'\"\\%|;,é\udcff"), max_size=8)
FLAG_NAMES = st.sampled_from(["a", "b", "list"])
VARIABLES = st.sampled_from(["XLA_A", "XLA_CLIENT_MEM_FRACTION"])
SPECS = {"list": Spec("string", (), ("list", "accumulates"))}
WORDS = st.one_of(st.builds(write_flag, FLAG_NAMES, st.none() | TEXT), TEXT)
USERS = st.fixed_dictionaries(
    {},
    optional={
        "XLA_FLAGS": st.lists(WORDS, max_size=4).map(" ".join),
        **dict.fromkeys(
            ["XLA_A", "XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"], TEXT
        ),
    },
)


@st.composite
def policies(draw):
    items = []
    for name, value in draw(st.dictionaries(FLAG_NAMES | VARIABLES, st.none() | TEXT)).items():
        words = () if value is None else (value if name.isupper() else write_flag(name, value),)
        enforced = "here" if not words or draw(st.booleans()) else ""
        key = variable_key(name) if name.isupper() else flag_key(name)
        items.append(CompiledSetting(key, words, SPECS.get(name), "here", enforced))
    return CompiledPolicy(items, [], "", {})


def activate(policy, environ, prefix="/a|b;%\n"):
    plan = Plan(environ)
    plan.apply(policy, prefix, "host", read_file=lambda path: "--b=file\n--list=x\n")
    return plan.environ


@settings(max_examples=1000)
@given(policies(), USERS)
def test_undo_after_apply_is_the_identity(policy, environ):
    active = activate(policy, environ)
    assert "\n" not in active.get(state.VARIABLE, "")
    assert Plan(active).environ == environ


@settings(max_examples=500)
@given(policies(), policies(), USERS)
def test_only_the_last_application_counts(first, second, environ):
    once = activate(second, environ)
    assert activate(second, once) == once
    assert activate(second, activate(first, environ, "/other")) == once


@settings(max_examples=500)
@given(policies(), USERS, WORDS)
def test_undo_after_an_edit_never_makes_text_that_xla_takes_for_a_file(policy, environ, word):
    active = activate(policy, environ)
    edited = f"{active.get('XLA_FLAGS', '')} {word}"
    left = Plan(active | {"XLA_FLAGS": edited}).environ.get("XLA_FLAGS", "")
    assert not names_a_file(left) or left in (edited, environ.get("XLA_FLAGS"))


@given(policies(), USERS, st.data())
def test_a_record_that_is_cut_short_changes_no_other_variable(policy, environ, data):
    active = activate(policy, environ)
    if record := active.pop(state.VARIABLE, ""):
        plan = Plan(active | {state.VARIABLE: record[: data.draw(st.integers(1, len(record) - 1))]})
        assert plan.environ == active
        assert [finding.code for finding in plan.findings] == ["damaged-state"]


def test_a_record_cannot_smuggle_shell_code_in_a_name():
    plan = Plan({state.VARIABLE: "1|/p|h;;0;;A $(id),=x,,0;end"})
    assert plan.environ == {}


def test_a_newer_record_is_left_alone(env):
    found = effective(env, "gc_guard: log", CONDA_XLA_STATE="2:anything")
    assert found.plan.changes() == {}
    assert "newer conda-xla-env" in only_message(found)


@pytest.mark.parametrize(
    ("before", "edited", "left"),
    [
        (None, "--xla_a=1 --xla_b=2 --c", "--c"),
        (None, "--c --xla_a=1 --xla_b=2", "--c"),
        (None, "--xla_a=9 --xla_b=2", "--xla_a=9"),
        (None, "--xla_b=2", None),
        (None, "--xla_a=1 --xla_b=2 ", None),
        ("", "--xla_a=1  --xla_b=2", ""),
        (None, "--xla_a=1 --xla_b=2 --xla_a=1", "--xla_a=1"),
        (None, "--xla_a=1 --xla_b=2 intra_op_parallelism_threads=1", None),
        (None, "--xla_a=1 --xla_b=2 stray --c", "--c"),
        (None, "/my/flags", "/my/flags"),
        ("--m  --n", "--xla_a=1 --xla_b=2 --m  --n --c", "--m  --n --c"),
        ("--m", "--c", "--c"),
        ("--m", "", ""),
        ("--m --xla_b=7", "--xla_a=1 --xla_b=2 --m --c", "--m --xla_b=7 --c"),
        ("--xla_b=7", "--xla_a=1 --xla_b=2 --c", "--xla_b=7 --c"),
    ],
)
def test_undo_after_an_edit_takes_out_only_our_part(env, before, edited, left):
    variables = {} if before is None else {"XLA_FLAGS": before}
    found = effective(env, "xla_flags: --xla_a=1 --xla_b=2\nenforce: [xla_b]", **variables)
    assert Plan(found.plan.environ | {"XLA_FLAGS": edited}).environ.get("XLA_FLAGS") == left


@pytest.mark.parametrize(
    ("theirs", "kept"),
    [
        ("--xla_gpu_enable_command_buffer=CUDNN", "--xla_disable_hlo_passes=a"),
        (
            "--xla_gpu_enable_command_buffer= --xla_gpu_enable_command_buffer=+CUDNN",
            "--xla_disable_hlo_passes=a",
        ),
        ("--xla_gpu_enable_command_buffer=-CUDNN", None),
        ("--xla_disable_hlo_passes=b", None),
        ("--xla_dump_to='--xla_gpu_enable_command_buffer=CUDNN'", None),
    ],
)
def test_a_flag_is_left_out_only_where_the_users_replaces_it(env, theirs, kept):
    both = "--xla_gpu_enable_command_buffer=FUSION --xla_disable_hlo_passes=a"
    assert applied(env, f"xla_flags: {both}", XLA_FLAGS=theirs) == {
        "XLA_FLAGS": f"{kept or both} {theirs}"
    }


def test_enforce_beats_the_users_values_until_undo(env):
    policy = """
        xla_flags: {xla_gpu_enable_command_buffer: "", xla_cpu_enable_fast_math: null}
        env: {XLA_CLIENT_MEM_FRACTION: 0.5}
        enforce: [xla_gpu_enable_command_buffer, xla_cpu_enable_fast_math, XLA_CLIENT_MEM_FRACTION]
    """
    mine = {
        "XLA_FLAGS": "--xla_gpu_enable_command_buffer=+FUSION --xla_dump_to=/x --xla_cpu_enable_fast_math",
        "XLA_PYTHON_CLIENT_MEM_FRACTION": "0.9",
    }
    found = effective(env, policy, **mine)
    flags = "--xla_gpu_enable_command_buffer= --xla_dump_to=/x"
    assert result(found) == {"XLA_FLAGS": flags, "XLA_CLIENT_MEM_FRACTION": "0.5"}
    assert [finding.code for finding in found.findings] == ["enforced"] * 3
    assert ours(Plan(found.plan.environ).environ) == mine


def test_agreeing_with_an_enforced_value_is_silent(env):
    policy = "xla_flags: {xla_gpu_deterministic_ops: true}\nenforce: [xla_gpu_deterministic_ops]"
    mine = {"XLA_FLAGS": "--xla_gpu_deterministic_ops"}
    assert applied(env, policy, **mine) == mine


@pytest.mark.parametrize(
    ("theirs", "words"),
    [
        ("--xla_gpu_graph_level=0", "has no flag --xla_gpu_graph_level, so JAX will not start"),
        ("--xla_gpu_enable_command_buffer=false", "refuses --xla_gpu_enable_command_buffer=false"),
        ("--xla_dump_hlo_as_text stray --lost", "silently ignores stray and all after it (--lost)"),
        ("/no/such/file", "cannot be opened"),
    ],
)
def test_the_users_own_mistakes_stay_with_one_warning(env, theirs, words):
    found = effective(env, "xla_flags: --xla_dump_to=/x", jaxlib="0.10.2", XLA_FLAGS=theirs)
    assert result(found) == {"XLA_FLAGS": f"--xla_dump_to=/x {theirs}"}
    assert words in only_message(found)


def test_a_variable_past_the_kernels_limit_is_not_set(env):
    env.write(f"env: {{XLA_LONG: {'x' * 2**17}, XLA_SHORT: a}}")
    variables, printed = env.activate()
    assert variables.keys() == {"XLA_SHORT", "CONDA_XLA_STATE"}
    assert "XLA_LONG would pass the kernel's limit" in printed


def test_a_warning_cannot_carry_terminal_codes(env):
    env.write("xla_flags: --xla_a")
    assert "stray\\x1b[2J" in env.activate(XLA_FLAGS="--a stray\x1b[2J")[1]


def test_a_second_variable_that_holds_flags_is_merged_and_undone_on_its_own(monkeypatch):
    for module in ("plan", "undo"):
        name = f"conda_xla_env.activation.{module}.FLAG_VARIABLES"
        monkeypatch.setattr(name, ("XLA_FLAGS", "OTHER"))
    settings = [
        CompiledSetting(flag_key("a", name), (f"--a={name}",), None, "here")
        for name in ("XLA_FLAGS", "OTHER")
    ]
    active = activate(CompiledPolicy(settings, [], "", {}), {"OTHER": "--b"})
    assert (active["XLA_FLAGS"], active["OTHER"]) == ("--a=XLA_FLAGS", "--a=OTHER --b")
    assert Plan(active | {"OTHER": "--a=OTHER --b --c"}).environ == {"OTHER": "--b --c"}
