"""The table of calls that a package once accepted is checked against real releases."""

import json
import os

import pytest
from support.logs import explained, report_on
from support.tools import RELEASES, run

from conda_xla_env.diagnosis.message_search import find_sightings
from conda_xla_env.diagnosis.refused_uses import listed_use, refused_uses
from conda_xla_env.environment.facts import Facts
from conda_xla_env.environment.stack import Stack

RUN_EXAMPLES = """
import json, os, sys, traceback
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
import jax, jax.numpy as jnp, numpy as np
x, logs = jnp.ones(2), []
for example in sys.argv[1:]:
    try:
        exec(example)
        logs.append("")
    except Exception:
        logs.append(traceback.format_exc())
print(json.dumps(logs))
"""


@pytest.mark.parametrize("release", [*RELEASES, "libraries"])
def test_each_example_is_refused_from_its_release_on_and_is_recognised(jax_env, release, tmp_path):
    environment = jax_env(release)
    installed = Stack(Facts(str(environment.prefix), os.environ)).installed
    uses = [use for use in refused_uses() if use.package in installed]
    assert uses == refused_uses() or release != "libraries"
    done = run(environment.python, "-c", RUN_EXAMPLES, *(use.example for use in uses), cwd=tmp_path)
    for use, log in zip(uses, json.loads(done.stdout), strict=True):
        assert bool(log) != use.span.has(installed[use.package].version), use.title
        if log and "ImportError" not in log:  # the catalog of names knows a module that has gone
            seen = find_sightings([log.encode()])[-1]
            assert listed_use(seen.before, seen.line + seen.after, installed) == use, log


def test_an_error_that_states_its_release_needs_no_row(jax_env, tmp_path):
    environment = jax_env("libraries")
    (tmp_path / "train.py").write_text(
        "import optax; from flax import nnx\n"
        "nnx.Optimizer(nnx.Linear(1, 1, rngs=nnx.Rngs(0)), optax.sgd(1.0))"
    )
    log = run(environment.python, tmp_path / "train.py", status=1).stderr
    (cause,) = explained(environment, log)
    assert cause["here"][0].endswith("that the error describes, which flax 0.11.0 removed.")
    assert cause["remedy"] == (
        "Change the code as the error says. "
        "A release of flax before 0.11.0 may not work with this jax."
    )


def test_a_library_gets_both_directions_and_your_own_code_gets_the_new_call(jax_env):
    environment = jax_env()
    environment.add_library("older", "import jax\ndef sum(x): return jax.numpy.sum(x, where=x)")

    def cause_of(call):
        code = f"import jax, older; x = jax.numpy.ones(2); {call}"
        (tmp := environment.prefix.with_name("train.py")).write_text(code)
        (cause,) = explained(environment, run(environment.python, tmp, status=1).stderr)
        assert cause["id"] == "refused-use"
        assert "is not boolean in a reduction, which jax 0.8.0 removed on" in cause["here"][0]
        return cause["remedy"]

    assert "'older>1.0' jax==0.10.2`" in cause_of("older.sum(x)")
    assert cause_of("x.sum(where=x)").startswith("Convert the mask with astype(bool), or else")


def test_a_tracer_as_a_static_argument_was_always_refused(jax_env):
    environment = jax_env()
    code = "import jax; jax.jit(lambda z: jax.jit(abs, static_argnums=0)(z))(1)"
    log = run(environment.python, "-c", code, status=1).stderr
    assert "unhashable type" in log
    assert report_on(environment, log, 1)["causes"] == []


def test_a_message_of_several_lines_is_recognised_with_windows_line_ends(jax_env):
    environment = jax_env()
    code = "import jax; jax.tree.map(max, [None], [1])"
    log = run(environment.python, "-c", code, status=1).stderr.replace("\n", "\r\n")
    assert [cause["id"] for cause in explained(environment, log)] == ["refused-use"]


def test_a_parameter_that_became_positional(jax_env):
    environment = jax_env()
    code = "import jax; jax.numpy.where(condition=True, x=1, y=2)"
    (cause,) = explained(environment, run(environment.python, "-c", code, status=1).stderr)
    assert "the parameter condition of where(), which jax 0.4.27 removed" in cause["here"][0]


def test_a_last_line_alone_gets_no_command_that_takes_other_packages_back(env):
    env.record_package("jax", "0.9.0")
    env.record_package("equinox", "0.13.4", "jax>=0.4.38")
    (cause,) = explained(env, "ValueError: Expected None, got 1.")
    assert "Run `" not in cause["remedy"] and "would break equinox" in cause["remedy"]
