"""An error of the user's own code is not blamed on a package, whatever else the log has."""

import pytest
from support.logs import explained, report_on, traceback
from support.tools import run

CAUGHT = traceback(
    "AttributeError: module 'jax' has no attribute 'linear_util'",
    "somelib/extra.py:<module>:wrap = jax.linear_util",
)


OWN_ERROR = traceback("ValueError: the table has no column 'age'", "/job/train.py:load")


@pytest.mark.parametrize(
    ("rest", "has_gone_on"),
    [
        (OWN_ERROR, True),
        (f"\nDuring handling of the above exception, another one occurred:\n\n{OWN_ERROR}", True),
        (
            "\nDuring handling of the above exception:\n"
            + traceback("OSError: no", "/job/a.py:f:raise OSError"),
            False,
        ),
        (f"Exception ignored in atexit callback: <function bye>\n{OWN_ERROR}", False),
        (OWN_ERROR + CAUGHT, False),
        (traceback("RuntimeError: DataLoader worker exited", "torch/data.py:get"), False),
        (traceback("NameError: name 'wrap' is not defined", "somelib/extra.py:use"), False),
        (traceback("SystemError: an unreported exception", "somelib/fast.py:<module>"), False),
    ],
)
def test_an_error_that_the_program_survived_does_not_explain_its_end(packages, rest, has_gone_on):
    report = report_on(packages(jax="0.4.30", somelib="1.0"), CAUGHT + rest)
    cause = next(one for one in report["causes"] if one["id"] == "jax-api")
    assert ("has not ended" in " ".join(cause["notes"]), bool(report["leads"])) == (
        has_gone_on,
    ) * 2


def test_the_fatal_one_of_two_missing_names_is_given(packages):
    error = "AttributeError: module 'jax' has no attribute 'ShapedArray'"
    fatal = traceback(error, "otherlib/fit.py:fit:jax.ShapedArray")
    (cause,) = explained(packages(jax="0.4.30", somelib="1.0", otherlib="1.0"), CAUGHT + fatal)
    assert cause["here"][0].startswith("otherlib 1.0 was written for another jax")


@pytest.mark.parametrize(
    ("code", "issues"),
    [
        ("np.ones(2).at[0]", ["numpy-array"]),
        ("jnp.ones(2)[0] = 1", ["immutable-array"]),
        ("np.zeros(2, out_sharding=None)", []),
        ("np.reshape(1, newshape=1)", ["dependency-api"]),
        ("from scipy import linalg\nlinalg.solve(1, 1, sym_pos=True)", ["dependency-api"]),
        ("def clip(x): pass\nclip(1, a_min=0)", []),
        ("class Mesh: pass\nMesh().axis_types", []),
        ("def clip(x): return jnp.clip(x, a_min=0)\nclip(1)", ["jax-api"]),
        ("import jax.numpy as np\nnp.clip(1, a_min=0)", ["jax-api"]),
        ("from jax.numpy import clip\nclip(1, a_min=0)", ["jax-api"]),
        ("import traceback\ntry: jax.jit(lambda x: x or 1)(1)\nexcept Exception: traceback.print_exc()\n{}['age']", []),
    ],
)  # fmt: skip
def test_jax_is_blamed_only_for_its_own_functions_and_classes(jax_env, tmp_path, code, issues):
    environment, program = jax_env("0.10.2"), tmp_path / "train.py"
    program.write_text(f"import jax, jax.numpy as jnp, numpy as np\n{code}\n")
    log = run(environment.python, program, status=1).stderr
    causes = explained(environment, log, int(not issues and "traceback" not in code))
    assert [cause["id"] for cause in causes if "has not ended" not in str(cause["notes"])] == issues


@pytest.mark.parametrize(("source", "status"), [("def clip(x): pass", 1), ("from jax.numpy import clip", 0)])  # fmt: skip
def test_a_library_may_define_a_name_of_jax_or_only_pass_it_on(jax_env, tmp_path, source, status):
    environment, program = jax_env("0.10.2"), tmp_path / "train.py"
    environment.add_library("limits", source)
    program.write_text("import limits as lim\nlim.clip(1, a_min=0)\n")
    causes = explained(environment, run(environment.python, program, status=1).stderr, status)
    assert len(causes) == 1 - status


@pytest.mark.parametrize(
    ("file", "code", "owner"),
    [
        ("logging.py", "import jax", "Python"),
        ("random.py", "import jax", "Python"),
        ("scipy/__init__.py", "from scipy import linalg", "scipy 1."),
        ("jax.py", "import jax.numpy", "jax 0."),
        ("code.py", "import jax; jax.tree_map", ""),
    ],
)
def test_a_file_beside_the_script_that_hides_a_module(jax_env, tmp_path, file, code, owner):
    environment, folder = jax_env("0.10.2"), tmp_path / "job"
    (folder / file).parent.mkdir(parents=True)
    (folder / file).touch()
    (folder / "train.py").write_text(code)
    (cause,) = explained(environment, run(environment.python, folder / "train.py", status=1).stderr)
    assert cause["id"] == ("hidden-module" if owner else "jax-api")
    if owner:
        assert f" of {owner}" in cause["here"][0]
        assert cause["remedy"].startswith(f"Rename {folder / file.partition('/')[0]},")


@pytest.mark.parametrize(
    ("code", "lead"),
    [
        ("import atexit\natexit.register(lambda: jax.tree_map)\n{}['rate']", "KeyError: 'rate'"),
        ("{'CUDA_ERROR_OUT_OF_MEMORY': 1}['rate']", "KeyError: 'rate'"),
        ("next(iter([]))", "StopIteration"),
        ("jax.jit(lambda: jax.debug.callback(lambda: {}['rate']))()\njax.effects_barrier()", "KeyError: 'rate'"),
        ("from limits import *\nclip(1, a_min=0)", "TypeError: clip()"),
    ],
)  # fmt: skip
def test_the_users_own_fatal_error_is_the_lead(jax_env, tmp_path, code, lead):
    environment, program = jax_env("0.10.2"), tmp_path / "train.py"
    (tmp_path / "limits.py").write_text("def clip(x): pass")
    program.write_text(f"import jax\n{code}\n")
    log = run(environment.python, program, status=1).stderr
    first, second, *_ = report_on(environment, log, int("atexit" not in code))["leads"]
    assert (f" has {lead}" in first, "raised in your own code" in second) == (True, True)


def test_an_own_class_with_the_name_of_one_of_jax_does_not_excuse_a_library(packages, tmp_path):
    (tmp_path / "train.py").write_text("class Config: pass")
    error = "AttributeError: 'Config' object has no attribute 'define_bool_state'"
    log = traceback(error, f"{tmp_path}/train.py:<module>", "somelib/a.py:<module>")
    (cause,) = explained(packages(jax="0.4.30", somelib="1.0"), log)
    assert "which jax 0.4.25 removed" in cause["here"][0]


@pytest.mark.parametrize(("start", "is_raised"), [("", True), ("E       ", True), ("  a.py:3: ", False)])  # fmt: skip
def test_a_deprecation_is_an_error_only_where_it_was_raised(env, start, is_raised):
    leads = report_on(env, f"{start}DeprecationWarning: a_min is deprecated", 1)["leads"]
    assert any("has DeprecationWarning" in lead for lead in leads) == is_raised


@pytest.mark.parametrize(("code", "owner"), [("raise OSError(e) from None", "somelib 1.0"), ("raise OSError(jax.tree_map)", "your own code")])  # fmt: skip
def test_a_line_that_only_passes_a_message_on_is_not_at_fault(packages, code, owner):
    env = packages(jax="0.10.2")
    env.add_library("somelib", "import jax\njax.tree_map")
    error = "AttributeError: module 'jax' has no attribute 'tree_map'"
    (cause,) = explained(env, traceback(error, f"/job/train.py:load:{code}"))
    assert cause["here"][0].startswith(f"{owner} was written for another jax")
