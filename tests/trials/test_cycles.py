import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.processes import interrupt
from support.tools import NEWEST, OLDEST

from conda_xla_env.gc_cycles.guard_reports import HEADING, Creation, Frame, GuardReports

PROGRAM = """\
import gc, sys
import jax.numpy as jnp
import leaky

def step(size):
    a, b = jnp.ones(size), jnp.ones(size) + 1
    a.other, b.other = b, a

for size in range(50):
    step(size % 2 + 1)
leaky.leak()
print("out"); print("err", end="", file=sys.stderr, flush=True)
gc.collect()
sys.exit(3)
"""
LIBRARY = (
    "import jax.numpy as jnp\ndef leak():\n    a, b = jnp.ones(5), jnp.ones(6); a.o, b.o = b, a\n"
)
REPORT = (
    HEADING
    + b" and so on\n/e/site-packages/jax/_src/a.py:1 (f)\n/home/jax/train.py:7 (step)\n/home/main.py:2 (<module>)\n"
)


@pytest.mark.parametrize("release", [OLDEST, NEWEST])
def test_a_line_is_named_once_however_often_it_ran(release, jax_env, tmp_path):
    environment = jax_env(release)
    (environment.site_packages / "leaky.py").write_text(LIBRARY)
    (tmp_path / "train.py").write_text(PROGRAM)
    command = ["--", "python", tmp_path / "train.py"]
    report = environment.json("cycles", *command, status=3)
    count = 50 if release == OLDEST else 100  # its guard misses the result of a cached jit call
    source = "a, b = jnp.ones(size), jnp.ones(size) + 1"
    assert report["cycles"] == [
        {
            "file": str(tmp_path / "train.py"),
            "line": 6,
            "function": "step",
            "source": source,
            "count": count,
        }
    ]
    (library,) = report["libraries"]
    assert (library["line"], library["count"], library["called_from"]) == (
        3,
        count // 50,
        f"{tmp_path}/train.py:11",
    )

    done = environment.cli("cycles", *command, status=3)
    assert (done.stdout, done.stderr[:3]) == ("out\n", "err")
    assert f"train.py:6 in step: {count} arrays" in done.stderr
    assert "RuntimeError" not in done.stderr


@pytest.mark.parametrize("release", [OLDEST, NEWEST])
def test_strict_passes_a_clean_program_and_fails_a_leaky_one(release, jax_env):
    environment = jax_env(release)
    environment.write("gc_guard: fatal")
    environment.cli("init")
    clean = "import gc, jax; print(jax.jit(jax.grad(lambda x: x * x))(2.0)); gc.collect()"
    report = environment.json("cycles", "--strict", "--", "python", "-c", clean)
    assert [finding["code"] for finding in report.pop("findings")] == ["partial-guard"] * (
        release == OLDEST
    )
    assert report == {"cycles": [], "libraries": [], "exit_status": 0}
    environment.cli(
        "cycles",
        "--strict",
        "--",
        "python",
        "-c",
        LIBRARY + "leak(); import gc; gc.collect()",
        status=1,
    )


@given(
    st.lists(
        st.sampled_from([REPORT, b"own\n", b"\xff\0", b"Runtime", b"/a/path\n", b"50%\r"]),
        max_size=8,
    ),
    st.integers(1, 99),
)
def test_the_programs_own_bytes_pass_through_however_they_are_cut(pieces, size):
    stream, reports = b"".join(pieces), GuardReports()
    own = (
        b"".join(reports.feed(stream[at : at + size]) for at in range(0, len(stream), size))
        + reports.finish()
    )
    assert own == b"".join(piece for piece in pieces if piece != REPORT)
    assert +reports.counts == (
        {Creation(Frame("/home/jax/train.py", 7, "step"), False, None): pieces.count(REPORT)}
        if REPORT in pieces
        else {}
    )


def test_an_endless_line_is_not_held_back():
    reports = GuardReports()
    reports.feed(REPORT)
    assert sum(len(reports.feed(b"/" * 2**16)) for _ in range(8)) == 2**19


def test_ctrl_c_leaves_no_process_and_reports_what_came(env, tmp_path):
    (tmp_path / "log").write_bytes(REPORT)
    script = f"trap '' INT; cat {tmp_path}/log >&2; sleep 600 & echo $! > {tmp_path}/pid; wait"
    command = [
        sys.executable,
        "-m",
        "conda_xla_env",
        "cycles",
        "--json",
        "-p",
        str(env),
        "--",
        "sh",
        "-c",
        script,
    ]
    assert interrupt(command, tmp_path / "pid")["cycles"][0]["line"] == 7
