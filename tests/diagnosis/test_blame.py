"""A traceback shows who asked for what. The catalog shows whether that name went, or had not come."""

import json
import re
import shlex
import shutil

import pytest
from support.environments import venv
from support.logs import SITE, explained, report_on, traceback
from support.plans import effective
from support.tools import RELEASES, run

from conda_xla_env.diagnosis.causes import causes_in_log
from conda_xla_env.diagnosis.results import FAIL, PASS, Observation
from conda_xla_env.effective.context import Context
from conda_xla_env.flags import api_history

DEPRECATIONS = "jax/_src/deprecations.py:getattr"


def commands(cause):
    """The requirements of each command that the cause offers."""
    found = re.findall(r"`[^`]* install ([^`]*)`", cause["remedy"])
    return [shlex.split(words) for words in found]


@pytest.mark.parametrize(
    "error",
    [
        "AttributeError: jax.device_put_replicated is deprecated; use jax.device_put instead.",
        "AttributeError: module 'jax' has no attribute 'device_put_replicated'",
        "AttributeError: device_put_replicated has retired, in words that nobody has seen yet",
    ],
)
def test_a_removed_name_in_any_wording(packages, error):
    env = packages(jax="0.10.0", somelib="1.0")
    frame = "somelib/pmap.py:bcast:return jax.device_put_replicated(value, devices)"
    (cause,) = explained(env, traceback(error, frame, DEPRECATIONS))
    assert (cause["id"], cause["applies_here"]) == ("jax-api", True)
    assert re.match(
        r"somelib 1.0 was written for another jax than 0.10.0. somelib/pmap.py:7 uses "
        r"jax.device_put_replicated, which jax 0.10.0 removed on 2026-\d\d-\d\d",
        cause["here"][0],
    )
    assert "` (not tried). " in cause["remedy"]
    assert commands(cause) == [["jax<0.10.0"], ["somelib>1.0", "jax==0.10.0"]]


def test_a_name_that_jax_has_not_yet_added(packages):
    env = packages(jax="0.4.23", somelib="1.0")
    log = traceback(
        "AttributeError: module 'jax' has no attribute 'tree'", "somelib/a.py:f", DEPRECATIONS
    )
    (cause,) = explained(env, log)
    assert "jax.tree, which jax 0.4.25 added on 2024-02" in cause["here"][0]
    assert commands(cause) == [["jax==0.4.25", "jaxlib==0.4.25"]]
    assert "To keep jax, take a release of somelib from before 2024-02" in cause["remedy"]


def test_a_release_whose_jaxlib_cannot_be_installed_is_passed_over(packages):
    error = "TypeError: jit() got an unexpected keyword argument 'donate_argnames'"
    (cause,) = explained(packages(jax="0.4.13", somelib="1.0"), traceback(error, "somelib/a.py:f"))
    assert "which jax 0.4.14 added" in cause["here"][0]
    assert commands(cause) == [["jax==0.4.18", "jaxlib==0.4.18"]]


@pytest.mark.parametrize(
    ("jax", "wanted"),
    [
        ("0.4.23", "jax[cuda12]==0.4.23 nvidia-cudnn-cu12<9 jaxlib==0.4.23"),
        ("0.4.35", "jax-cuda12-plugin[with-cuda]==0.4.35 jax==0.4.35 nvidia-cuda-nvcc-cu12<12.9"),
        ("0.5.3", "jax[cuda12]==0.5.3"),
        ("0.6.1", "jax[cuda12]==0.6.1 nvidia-cusolver-cu12<11.7.4"),
    ],
)
def test_an_old_jax_gets_only_the_cuda_wheels_that_it_works_with(packages, jax, wanted):
    assert commands(explained(packages(jax=jax), "No GPU/TPU found")[0]) == [wanted.split()]


def test_a_pickle_that_holds_a_removed_name(jax_env, tmp_path):
    environment = jax_env()
    (tmp_path / "load.py").write_text("import pickle\npickle.loads(b'cjax\\ntree_map\\n.')\n")
    (cause,) = explained(
        environment, run(environment.python, tmp_path / "load.py", status=1).stderr
    )
    assert "jax.tree_map, which jax 0.6.0 removed" in cause["here"][0]
    assert cause["remedy"].startswith("The pickled file holds the name.")
    assert commands(cause) == []


def test_a_parameter_that_went_before_its_class_got_another_constructor(packages):
    error = "TypeError: ShapedArray.__new__() got an unexpected keyword argument 'named_shape'"
    log = traceback(error, "/job/load.py:load:pickle.load(file)", "jax/_src/core.py:update")
    assert "was pickled under another jax" in explained(packages(jax="0.10.2"), log)[0]["here"][0]


def test_the_doctors_own_probe_is_never_the_package_at_fault(packages):
    frames = ["conda_xla_probes/reproducers/a.py:<module>", "jax/_src/core.py:bind"]
    log = traceback("NotImplementedError: no rule", *frames)
    assert "probes" not in json.dumps(report_on(packages(jax="0.4.13"), log, 1))


def test_an_upgrade_is_not_offered_if_the_newest_release_is_older_than_the_removal(packages):
    env = packages(jax="0.7.0", tensorflow_probability="0.24.0")
    error = "AttributeError: jax.interpreters.xla.pytype_aval_mappings was deprecated in JAX v0.5.0"
    (cause,) = explained(env, traceback(error, "tensorflow_probability/ops.py:<module>"))
    assert commands(cause) == [["jax<0.7.0"]]


def test_jax_is_kept_when_scipy_is_too_new_for_it(packages):
    env = packages(jax="0.4.20", scipy="1.15.3", optax="0.1.5")
    frames = ["optax/utils.py:<module>", "jax/_src/scipy/linalg.py:<module>"]
    log = traceback("AttributeError: module 'scipy.linalg' has no attribute 'tril'", *frames)
    assert commands(explained(env, log)[0]) == [["scipy<1.13", "jax==0.4.20", "numpy<2.0"]]


def test_an_old_jax_gets_the_numpy_and_the_scipy_that_it_needs(packages):
    env = packages(jax="0.4.23", numpy="2.5.0", scipy="1.18.0 numpy>=2", somelib="1.0")
    error = "AttributeError: module 'numpy' has no attribute 'trapz'"
    log = traceback(error, "jax/_src/numpy/lax_numpy.py:<module>")
    assert commands(explained(env, log)[0]) == [["numpy<2.0", "jax==0.4.23", "scipy<1.13"]]


def test_an_upgrade_breaks_neither_an_old_jax_nor_a_package_that_holds_the_library_back(packages):
    old = {"jax": "0.4.13", "numpy": "1.23.5", "scipy": "1.11.4"}
    env = packages(**old, somelib="0.1.5 jax", games="0.2 somelib<0.1.6")
    error = "AttributeError: module 'jax.interpreters.xla' has no attribute 'DeviceArray'"
    assert commands(explained(env, traceback(error, "somelib/a.py:f"))[0]) == [
        ["somelib>0.1.5", "jax==0.4.13", "numpy<2.0", "scipy<1.13", "games>0.2"]
    ]


def test_a_jaxlib_that_has_stayed_behind_is_all_that_moves(packages):
    env = packages(jax="0.5.3", jaxlib="0.5.1", somelib="1.0 jaxlib>=0.5.2")
    (check,) = env.json("doctor", "versions", status=1)["checks"]
    assert commands(check["problems"][0]) == [["jaxlib==0.5.3"]]


def test_a_name_that_went_before_its_module_did(packages):
    frame = "somelib/a.py:<module>:from jax.config import config"
    log = traceback("ModuleNotFoundError: No module named 'jax.config'", frame)
    (cause,) = explained(packages(jax="0.10.2", somelib="1.0"), log)
    assert "jax.config.config, which jax 0.4.25 removed" in cause["here"][0]


def test_a_change_that_would_break_another_package_is_not_offered(packages):
    env = packages(jax="0.10.2", somelib="1.0 jax", flax="0.12.0 jax>=0.8")
    log = traceback("AttributeError: module 'jax' has no attribute 'tree_map'", "somelib/a.py:f")
    (cause,) = explained(env, log)
    assert commands(cause) == [["somelib>1.0", "jax==0.10.2"]]
    assert (
        "jax<0.6.0 is not offered, because it would break flax 0.12.0, which needs jax>=0.8"
        in cause["remedy"]
    )


def test_with_no_newer_release_jax_goes_back_with_the_packages_that_exclude_that(packages):
    env = packages(jax="0.10.2", objax="1.8.0 jax", flax="0.12.0 jax>=0.8")
    log = traceback("AttributeError: module 'jax' has no attribute 'tree_map'", "objax/a.py:f")
    assert commands(explained(env, log)[0]) == [["jax<0.6.0", "flax<0.12.0"]]


def test_a_jax_that_this_python_cannot_install_is_not_offered(packages):
    env = packages(jax="0.10.2", somelib="1.0")
    log = traceback(
        "AttributeError: module 'jax.ops' has no attribute 'index_update'", "somelib/a.py:f"
    )
    (cause,) = explained(env, log)
    assert commands(cause) == [["somelib>1.0", "jax==0.10.2"]]
    assert "can be installed on Python 3.12" in cause["remedy"]


def test_any_error_between_two_packages_during_an_import_offers_both_directions(packages):
    env = packages(jax="0.9.2", somelib="1.0")
    log = traceback(
        "ValueError: no such rule", "somelib/a.py:<module>", "jax/_src/core.py:register"
    )
    (cause,) = explained(env, log)
    assert cause["id"] == "package-mismatch"
    assert commands(cause) == [["somelib>1.0", "jax==0.9.2"], ["jax<0.9.2"]]


def test_a_missing_module_is_installed_and_jax_stays(packages):
    env = packages(jax="0.12.2", numpyro="0.21.0")
    frames = ["numpyro/a.py:<module>", "jax/scipy/b.py:<module>"]
    (cause,) = explained(env, traceback("ModuleNotFoundError: No module named 'scipy'", *frames))
    assert commands(cause) == [["scipy", "jax==0.12.2"]]
    error = "ModuleNotFoundError: No module named 'pkg_resources'"
    assert commands(explained(env, traceback(error, frames[0]))[0]) == [
        ["setuptools<81", "jax==0.12.2"]
    ]
    (cause,) = explained(env, traceback("ModuleNotFoundError: No module named 'cv2'", frames[0]))
    assert commands(cause) == []  # the package cv2 is not the one that has the module cv2


def test_a_module_that_the_job_lacked_is_installed_here(packages):
    log = traceback("ModuleNotFoundError: No module named 'scipy'", "numpyro/a.py:<module>")
    (cause,) = explained(packages(jax="0.12.2", numpyro="0.21.0", scipy="1.18.1"), log)
    assert (cause["id"], cause["applies_here"], commands(cause)) == ("missing-module", False, [])


def test_a_log_of_another_environment_gets_the_history_and_no_command(packages):
    env = packages(jax="0.5.3")
    log = traceback("AttributeError: module 'jax' has no attribute 'tree_map'", "somelib/a.py:f")
    (cause,) = explained(env, log)
    assert (cause["applies_here"], commands(cause)) == (False, [])
    assert "install jax<0.6.0, or use a newer somelib" in cause["remedy"]


@pytest.mark.parametrize(
    ("error", "frames"),
    [
        ("ZeroDivisionError: division by zero", ["flax/module.py:apply", "/job/model.py:loss"]),
        ("TypeError: dot_general requires equal shapes", ["flax/linear.py:call", "jax/_src/lax.py:rule"]),
        ("TypeError: Dense.__init__() got an unexpected keyword argument 'featurs'", ["flax/kw.py:init:raise TypeError(message)"]),
        ("AttributeError: 'list' object has no attribute 'shape'", ["flax/linear.py:call"]),
        ("ModuleNotFoundError: No module named 'my_utils'", []),
    ],
)  # fmt: skip
def test_an_error_that_the_users_code_may_cause_gives_only_leads(packages, error, frames):
    report = report_on(packages(jax="0.10.2", flax="0.12.0 jax"), traceback(error, *frames), 1)
    assert report["causes"] == []
    assert error in report["leads"][0]
    assert re.search(r"your own code.* /job/\w+.py:\d", report["leads"][1])
    assert "may cure" not in report["leads"][1]


def test_own_code_that_asks_a_library_for_a_name_gets_no_command(packages):
    env = packages(jax="0.10.2", flax="0.12.0 jax")
    (cause,) = explained(env, traceback("AttributeError: module 'flax' has no attribute 'optim'"))
    assert (cause["id"], cause["applies_here"], commands(cause)) == ("library-api", None, [])


def test_an_attribute_that_a_class_of_jax_has_lost(packages):
    error = "AttributeError: 'EvalTrace' object has no attribute 'level'"
    (cause,) = explained(packages(jax="0.10.2", somelib="1.0"), traceback(error, "somelib/a.py:f"))
    assert "EvalTrace.level, which jax 0.4.36 removed" in cause["here"][0]


def test_with_no_frames_the_source_of_the_packages_shows_who_uses_the_name(packages):
    env, error = packages(jax="0.7.1"), "ImportError: cannot import name 'tree_map' from 'jax'"
    assert explained(env, error)[0]["here"][0].startswith(
        "the code was written for another jax than 0.7.1. It uses jax.tree_map, which jax 0.6.0"
    )
    env.add_library("optics", "import os\nfrom jax import (\n    jit,\n    tree_map,\n)")
    (cause,) = explained(env, error)
    assert "optics.py:4 uses jax.tree_map" in cause["here"][0]
    assert commands(cause) == [["jax<0.6.0"], ["optics>1.0", "jax==0.7.1"]]


def test_a_private_name_has_a_history_too(packages):
    error = "ImportError: cannot import name '_registry' from 'jax._src.tree_util'"
    (cause,) = explained(packages(jax="0.12.2", somelib="1.0"), traceback(error, "somelib/a.py:f"))
    assert "which jax 0.12.2 removed" in cause["here"][0]


def test_a_warning_at_the_start_does_not_outrank_a_missing_name(packages):
    log = traceback("AttributeError: module 'jax' has no attribute 'tree_map'", "somelib/a.py:f")
    causes = explained(packages(jax="0.7.1", somelib="1.0"), f"No GPU/TPU found\n{log}")
    assert [cause["id"] for cause in causes] == ["jax-api", "cpu-fallback"]


def test_any_exception_in_jaxs_search_for_a_cluster(packages):
    log = traceback("KeyError: 'SLURM_NTASKS'", "jax/_src/clusters/slurm_cluster.py:count")
    assert [cause["id"] for cause in explained(packages(jax="0.6.2"), log)] == ["cluster-detection"]


def test_an_error_deep_in_a_library_gets_a_command_that_can_tell(packages):
    log = traceback("TypeError: cannot create weak reference to 'Flatten' object", "somelib/a.py:f")
    leads = report_on(packages(jax="0.6.2", somelib="1.0 jax"), log, 1)["leads"]
    assert "another release of somelib or an older jax may cure it" in leads[1]


HIDDEN = "For simplicity, JAX has removed its internal frames from the traceback\n"
IN_JAX = ("somelib/a.py:f", "jax/_src/core.py:bind")


@pytest.mark.parametrize(
    ("jax", "log", "words"),
    [
        ("0.6.2", traceback("AssertionError", *IN_JAX), "another release of jax may cure it"),
        ("0.6.2", traceback("ValueError: Tuple arity mismatch: 2 != 3", *IN_JAX), "another release of somelib or an older jax"),
        ("0.4.36", traceback("IndexError: out of range", IN_JAX[0]) + HIDDEN, "jax 0.4.37 came within 5 days of your jax 0.4.36"),
        ("0.4.38", traceback("IndexError: out of range", IN_JAX[0]) + HIDDEN, None),
        ("0.4.36", traceback("TypeError: add got incompatible shapes", *IN_JAX), None),
        ("0.8.1", traceback("TypeError: _rule() got an unexpected keyword argument 'a'", "/job/a.py:f:jax.lax.psum(x)") + HIDDEN, "another release of jax may cure it"),
        ("0.4.36", traceback("NameError: name 'x' is not defined") + HIDDEN, None),
    ],
)  # fmt: skip
def test_trials_are_offered_only_if_a_release_may_be_at_fault(packages, jax, log, words):
    lead = report_on(packages(jax=jax, somelib="1.0 jax"), log, 1)["leads"][1]
    assert (words in lead and "--fix -- CMD" in lead) if words else "--fix" not in lead


def test_a_lead_gives_what_the_static_checks_found(packages):
    env = packages(jax="0.5.3", flax="0.12.0 jax>=0.7")
    printed = env.cli("explain", "--log", "-", input=traceback("KeyError: 'a'"), status=1).stdout
    assert re.search(r"lead +The check versions found: flax 0.12.0 does not go with jax", printed)


def test_real_errors_of_the_users_own_code_blame_no_package(jax_env, tmp_path):
    environment = jax_env()
    environment.add_library("passes_on", "import jax\ndef clip(x, **k): return jax.numpy.clip(x, **k)\ndef find(name): return getattr(jax.nn, name)")  # fmt: skip

    def causes(code):
        (tmp_path / "train.py").write_text(f"import jax, passes_on\n{code}\n")
        log = run(environment.python, tmp_path / "train.py", status=1).stderr
        (cause,) = explained(environment, log)
        return cause

    removed = causes("passes_on.clip(1.0, a_min=0)")
    assert removed["here"][0].startswith(f"your own code was written for another jax than 0.10.2. {tmp_path}/train.py:2 uses the parameter a_min of clip()")  # fmt: skip
    for misspelt in ("jax.numpy.summ", "passes_on.find('rellu')"):
        cause = causes(misspelt)
        assert (cause["applies_here"], commands(cause)) == (None, [])


def test_the_doctor_offers_trials_only_for_a_library_that_failed_by_accident(jax_env):
    environment = jax_env()
    environment.add_library("linear", "def place(x): return x.sharding()")

    def program_run(argument):
        program = ["--", "python", "-c", f"import jax, linear; linear.place({argument})"]
        (check,) = environment.json("doctor", "program-run", *program, status=1)["checks"]
        assert "only a lead. It is raised in linear 1.0" in check["advice"]
        return check

    assert "doctor --fix" in program_run("jax.numpy.ones(1)")["not_tried"]
    assert program_run("None")["not_tried"] is None


def test_an_error_about_a_librarys_class_casts_doubt_on_that_library(jax_env, tmp_path):
    environment = jax_env()
    environment.add_library("saver", "class Summary: pass\ndef summary(): return Summary()")
    (tmp_path / "train.py").write_text("import saver\nsaver.summary()['params']\n")
    log = run(environment.python, tmp_path / "train.py", status=1).stderr
    assert "about a part of saver 1.0" in report_on(environment, log, 1)["leads"][1]


def test_a_crash_under_the_doctor_gets_its_frames_and_no_cause_of_a_gpu(jax_env, tmp_path):
    environment = jax_env()
    environment.add_library("native", "import ctypes\ndef read(): ctypes.string_at(0)")

    def cause_of(code):
        program = ["--", "python", "-c", f"import jax, native, os; {code}"]
        (check,) = environment.json("doctor", "program-run", *program, status=1)["checks"]
        (cause,) = check["causes"]
        return cause["notes"], [one["id"] for one in cause["possible_causes"]]

    notes, possible = cause_of("native.read()")
    assert notes[-1].startswith("The process was in native 1.0, at native")
    assert possible == [
        "ynn-fusion",
        "compiler-fault",
        "native-clash",
        "damaged-cache",
        "deep-recursion",
    ]
    assert cause_of("os.kill(os.getpid(), 9)")[1][0] == "out-of-host-memory"


ASK = """
import importlib, json, sys
def has(module, member):
    try:
        owner = importlib.import_module(module)
        return hasattr(owner, member) or bool(importlib.import_module(f"{module}.{member}"))
    except ImportError as error:  # a module may need a package that is not installed
        return not (error.name or "").startswith("jax")
print(json.dumps([has(*name) for name in json.load(sys.stdin)]))
"""


@pytest.mark.parametrize("release", RELEASES)
def test_the_catalog_of_names_agrees_with_a_real_jax(jax_env, release):
    table = api_history._data()["packages"]["jax"]["names"]
    owners = ("jax", "jax.core", "jax.lax", "jax.random", "jax.sharding", "jax.interpreters.xla")
    names = [(o, m) for o in owners for members in table[o].values() for m in members.split()]
    names = [name for name in names if api_history.spans("jax", *name) and name[1] != "."]
    asked = run(jax_env(release).python, "-Wignore", "-c", ASK, input=json.dumps(names)).stdout
    listed = [any(span.has(release) for span in api_history.spans("jax", *name)) for name in names]
    assert len(names) > 500
    assert [n for n, a, b in zip(names, json.loads(asked), listed, strict=True) if a != b] == []


PLAIN = traceback(
    "AttributeError: module 'jax.random' has no attribute 'KeyArray'", "numpyro/nn.py:<module>", DEPRECATIONS
)  # fmt: skip
IPYTHON = [
    "\x1b[0;31mAttributeError\x1b[0m        Traceback (most recent call last)",
    "Cell \x1b[0;32mIn[1], line 1\x1b[0m\n----> 1 import numpyro\n",
    f"File \x1b[0;32m{SITE}/numpyro/nn.py:7\x1b[0m\n----> 7 Key = jax.random.KeyArray\n",
    f"File \x1b[0;32m{SITE}/jax/_src/deprecations.py:7\x1b[0m, in \x1b[0;36mgetattr\x1b[0;34m(name)\x1b[0m\n",
    "\x1b[0;31mAttributeError\x1b[0m: module 'jax.random' has no attribute 'KeyArray'",
]
ERROR = {
    "ename": "AttributeError",
    "evalue": "cannot import name 'KeyArray' from 'jax.random'",
    "traceback": IPYTHON,
}
CODE = ["import numpyro\n", 'print("No GPU found")']
NOTEBOOK = {"cells": [{"outputs": [ERROR], "source": CODE}]}
STORED = {
    "docker": "".join(json.dumps({"log": line, "stream": "stderr"}) + "\n" for line in PLAIN.splitlines(True)),
    "one record": json.dumps({"level": "ERROR", "exc_info": PLAIN, "rank": 0}),
    "escaped twice": json.dumps({"log": json.dumps({"message": PLAIN}).replace("'", "\\u0027")}),
    "repr": repr(PLAIN.encode()),
    "notebook": json.dumps(NOTEBOOK, indent=1),
    "small notebook": json.dumps(NOTEBOOK),
    "ranks": "".join(f"[rank3]: {line}" for line in PLAIN.splitlines(True)),
    "windows": PLAIN.replace("/", "\\").replace("\n", "\r\n"),
    "web page": PLAIN.replace(" ", "\N{NO-BREAK SPACE}"),
    "pytest": f"{SITE}/numpyro/nn.py:7: in <module>\n    Key = 1\nE   {PLAIN.splitlines()[-1]}\n",
}  # fmt: skip


@pytest.mark.parametrize("form", STORED)
def test_a_stored_traceback_gives_the_plain_logs_answer(packages, form):
    env = packages(jax="0.5.3", numpyro="0.12.0")
    (plain,), (stored,) = explained(env, PLAIN), explained(env, STORED[form])
    assert "numpyro/nn.py:7 uses jax.random.KeyArray" in plain["here"][0]
    assert stored["message"].endswith(plain["message"])
    assert stored | {"line": 0, "message": ""} == plain | {"line": 0, "message": ""}


@pytest.mark.parametrize(("jaxlib", "status"), [("0.4.13", "warn"), ("0.4.10", "fail")])
def test_an_old_jax_goes_with_each_jaxlib_from_its_minimum_on(env, jaxlib, status):
    extras = ["jaxlib==0.4.14; extra == 'cpu'", "jaxlib==0.4.11; extra == 'minimum-jaxlib'"]
    env.record_package("jax", "0.4.14", *extras)
    env.record_package("jaxlib", jaxlib)
    (check,) = env.json("doctor", "versions", status=int(status == "fail"))["checks"]
    assert check["status"] == status  # the warning says that the release is old


def test_a_jax_whose_jaxlib_is_no_longer_published_moves_forward(env):
    env.record_package("jax", "0.4.8", "jaxlib==0.4.7; extra == 'minimum-jaxlib'")
    env.record_package("jaxlib", "0.3.25")
    (check,) = env.json("doctor", "versions", status=1)["checks"]
    assert commands(check["problems"][0]) == [["jax==0.4.18", "jaxlib==0.4.18"]]


def test_an_unexplained_error_comes_before_a_warning_of_the_start(packages):
    frames = "somelib/a.py:save", "/msgpack/_packer.pyx:pack"
    log = "No GPU/TPU found\n" + traceback("TypeError: can not serialize 'Array' object", *frames)
    env = packages(jax="0.4.35", somelib="1.0 jax")
    printed = env.cli("explain", "--log", "-", input=log).stdout
    assert printed.startswith("No known message explains a failure in this log.")
    assert printed.index("It is raised in somelib 1.0") < printed.index("JAX fell back to the CPU")


@pytest.mark.parametrize(
    ("frames", "is_between_packages"),
    [
        (["somelib/a.py:f", "arrays/core.py:copy"], True),
        (["arrays/core.py:copy"], False),
        (["somelib/a.py:f", "/job/model.py:loss"], False),
    ],
)
def test_an_error_of_tracing_within_libraries_is_no_mistake_of_the_user(
    packages, frames, is_between_packages
):
    log = traceback("jax.errors.TracerArrayConversionError: __array__() was called", *frames)
    (cause,) = explained(packages(jax="0.6.2", somelib="1.0 jax", arrays="2.0"), log)
    words = "somelib may have been written for another release of arrays or jax"
    assert (words in " ".join(cause["notes"])) == is_between_packages


def test_a_refusal_on_purpose_gets_a_trial_only_if_the_call_once_worked(packages):
    log = traceback("ValueError: give a name", "somelib/a.py:f:raise ValueError(message)")
    report = report_on(packages(jax="0.6.2", somelib="1.0 jax"), log, 1)
    assert report["causes"] == []
    assert (
        "probably wrong. If the same call once worked, earlier releases of somelib"
        in report["leads"][1]
    )


@pytest.mark.parametrize(("release", "is_warned"), [("0.4.28", True), ("0.4.38", False)])
def test_the_plugin_of_an_old_jax_comes_with_its_price(packages, release, is_warned):
    (cause,) = explained(packages(jax=release, jaxlib=release), "No GPU/TPU found")
    assert ("needs JAX_PLATFORMS=cpu" in cause["remedy"]) == is_warned


def test_a_warning_that_is_raised_counts_as_an_error_and_a_printed_one_does_not(packages):
    env, warning = (
        packages(jax="0.8.2", somelib="1.0 jax"),
        "DeprecationWarning: NotMapped is deprecated.",
    )
    (cause,) = explained(env, traceback(warning, "somelib/a.py:<module>", DEPRECATIONS))
    assert commands(cause) == [["somelib>1.0", "jax==0.8.2"], ["jax<0.8.2"]]
    assert "Line" not in " ".join(report_on(env, f"{SITE}/somelib/a.py:7: {warning}\n", 1)["leads"])


def test_the_last_frame_of_pytests_long_form_follows_the_error(packages):
    log = f">   solve(arch=1)\nE   TypeError: solve() got 'arch'\nE   and more\n\n{SITE}/somelib/a.py:215: TypeError  \n"
    lead = report_on(packages(jax="0.6.2", somelib="1.0 jax"), log, 1)["leads"][1]
    assert lead.startswith("It is raised in somelib 1.0, at somelib/a.py:215")


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        ("somelib/a.py:f:assert len(a) == len(b)", "another release of somelib or an older jax"),
        ("/job/test.py:f:assert got == wanted", "once held, an earlier jax"),
    ],
)
def test_a_failed_assertion_gets_trials(packages, frame, words):
    report = report_on(
        packages(jax="0.6.2", somelib="1.0 jax"), traceback("AssertionError", frame), 1
    )
    assert (report["causes"], words in report["leads"][1]) == ([], True)


@pytest.fixture
def old_wheels_of_torch(env):
    names = ["nvidia-cublas-cu12", "nvidia-cufft-cu12"]
    env.record_package("jax", "0.6.2", *(f"{name}>=12.2; extra == 'cuda12'" for name in names))
    env.record_package("torch", "2.1.0", *(f"{name}==12.1" for name in names))
    for name, version in (("jaxlib", "0.6.2"), *((name, "12.1") for name in names)):
        env.record_package(name, version)
    return env


def test_the_old_libraries_of_cuda_move_together_unless_torch_pins_them(old_wheels_of_torch):
    env = old_wheels_of_torch
    log = "Found CUDA version 12010, but JAX was built against version 12020"
    env.record_package("jax-cuda12-plugin", "0.6.2")
    (cause,) = explained(env, log)
    assert (cause["applies_here"], commands(cause)) == (True, [])
    assert cause["remedy"].startswith("torch 2.1.0 pins these libraries")
    shutil.rmtree(*env.prefix.glob("lib/*/site-packages/torch-*"))
    wanted = [["nvidia-cublas-cu12>=12.2", "nvidia-cufft-cu12>=12.2", "jax==0.6.2"]]
    (check,) = env.json("doctor", "versions")["checks"]
    assert [commands(problem) for problem in check["problems"]] == [wanted, wanted]


def test_a_jax_for_the_cpu_has_no_claim_on_the_libraries_of_torch(old_wheels_of_torch):
    assert old_wheels_of_torch.json("doctor", "versions")["checks"][0]["status"] == "pass"


@pytest.mark.parametrize(
    ("release", "wanted"),
    [("0.4.18", []), ("0.4.23", [["jaxlib==0.4.23", "jax-cuda12-pjrt==0.4.23"]])],
)
def test_a_plugin_that_is_too_new_never_moves_jax(packages, release, wanted):
    env = packages(jax=release)
    record = env.record_package("jax-cuda12-pjrt", "0.5.1")
    (record / "RECORD").write_text("jax_plugins/xla_cuda12/__init__.py,,\n")
    (record.parent / "jax_plugins/xla_cuda12").mkdir(parents=True)
    (record.parent / "jax_plugins/xla_cuda12/__init__.py").touch()
    error = "ImportError: cannot import name 'triton' from 'jax._src.lib'"
    (cause,) = explained(env, traceback(error, "jax_plugins/xla_cuda12/__init__.py:<module>"))
    assert (cause["id"], "It is of release 0.5.1" in cause["here"][0]) == ("plugin-api", True)
    assert commands(cause) == wanted
    assert cause["remedy"].startswith("Run" if wanted else "Uninstall jax-cuda12-pjrt")


@pytest.mark.parametrize(
    ("value", "is_hidden"), [("GPU_IDS", True), ("", True), ("0,1", False), ("GPU-8f2c", False)]
)
def test_a_value_that_names_no_card_hides_them_all(packages, value, is_hidden):
    env = packages(jax="0.6.2", **{"jax-cuda12-plugin": "0.6.2"})
    log = "RuntimeError: Unknown backend: 'gpu' requested"
    (cause,) = env.json("explain", "--log", "-", input=log, env={"CUDA_VISIBLE_DEVICES": value})[
        "causes"
    ]
    assert ("gpu-hidden" in [one["id"] for one in cause["possible_causes"]]) == is_hidden


@pytest.mark.parametrize(
    ("script", "own_line"),
    [("/job/train.py", "/job/train.py:1"), ("/tmp/tmpscpqv0vc", "/tmp/tmpscpqv0vc:7")],
)
def test_code_that_a_library_has_generated_is_not_the_users_own(packages, script, own_line):
    frames = "somelib/link.py:thunk", "/tmp/tmpscpqv0vc:graph", "somelib/shape.py:reshape"
    log = traceback("ValueError: no good", *frames).replace("/job/train.py", script)
    leads = report_on(packages(jax="0.6.2", somelib="1.0 jax"), log, 1)["leads"]
    assert f"The last line of your own code is {own_line}." in leads[1]


@pytest.mark.parametrize(
    ("message", "more", "wanted"),
    [
        ("this needs JAX with GPU support.", {}, "jax[cuda12]==0.6.2"),
        ("CUDA was not found", {}, "jax[cuda12]==0.6.2"),
        ("this needs JAX with GPU support.", {"jax_cuda12_plugin": "0.6.2"}, "somelib>1.0"),
        ("cannot read /opt/cuda/table or gpu.txt", {}, "somelib>1.0"),
    ],
)
def test_a_library_that_refuses_a_jax_for_the_cpu_gets_the_plugin(packages, message, more, wanted):
    log = traceback(f"ImportError: {message}", "somelib/__init__.py:<module>:raise ImportError(")
    (cause,) = explained(packages(jax="0.6.2", somelib="1.0 jax", **more), log)
    assert commands(cause)[0][0] == wanted


@pytest.mark.parametrize(
    ("module", "name", "others"),
    [("jaxlib.gpu_kernels", "launch", []), ("jax", "tree_map", ["jax-api"])],
)
def test_a_name_that_only_shows_the_lack_of_cuda_is_no_cause(packages, module, name, others):
    frame = f"somelib/__init__.py:<module>:{name}"
    log = (
        traceback(f"AttributeError: module '{module}' has no attribute '{name}'", frame)
        + "\nDuring handling of the above exception, another exception occurred:\n\n"
        + traceback("ImportError: this needs a GPU", "somelib/__init__.py:<module>:raise")
    )
    causes = explained(packages(jax="0.6.2", somelib="1.0 jax"), log)
    assert [cause["id"] for cause in causes] == [*others, "package-needs-cuda"]


@pytest.mark.parametrize(("jax", "needs_a_card"), [("0.4.30", True), ("0.4.31", False)])
@pytest.mark.parametrize(
    "log",
    [
        traceback("ImportError: this needs a GPU", "somelib/__init__.py:<module>"),
        "No GPU/TPU found",
    ],
    ids=["a library asks for it", "JAX asks for it"],
)
def test_an_offer_of_the_plugin_says_if_jax_then_needs_a_card(packages, log, jax, needs_a_card):
    (cause,) = explained(packages(jax=jax, somelib="1.0 jax"), log)
    assert commands(cause) == [[f"jax[cuda12]=={jax}"]]
    assert ("then needs JAX_PLATFORMS=cpu" in cause["remedy"]) == needs_a_card


def test_the_name_within_a_removed_module_decides_how_far_to_go_back(env):
    env.record_package("jax", "0.11.1")
    log = (
        'File "train.py", line 9, in clear\n    backend = jax.lib.xla_bridge.get_backend()\n'
        "AttributeError: module 'jax.lib' has no attribute 'xla_bridge'\n"
    )
    assert "'jax<0.8.0'" in explained(env, log)[0]["remedy"]


def test_a_last_line_about_a_librarys_name_is_a_cause(env):
    env.record_package("jax", "0.4.38")
    env.record_package("flax", "0.6.0", "jax")
    (cause,) = explained(env, "AttributeError: module 'flax.linen' has no attribute 'zeros_init'")
    assert (cause["id"], cause["applies_here"]) == ("library-api", None)
    assert "Run `" not in cause["remedy"] and "--fix -- CMD" in cause["remedy"]


def test_jax_is_not_moved_far_beyond_a_name_because_its_first_releases_are_gone(env):
    env.record_package("jax", "0.3.25")
    env.add_library("saver", "from jax import monitoring")
    (cause,) = explained(env, "ImportError: cannot import name 'monitoring' from 'jax'")
    (command,) = re.findall("`(.*?)`", cause["remedy"])
    assert "'saver<1.0' jax==0.3.25" in command and "so much later" in cause["remedy"]


@pytest.mark.parametrize("code", ["jnp.ones(2) @ jnp.ones(3)", "jax.jit(lambda x: x or 1)(2.0)"])
def test_a_traceback_from_another_release_is_said_to_be_so(jax_env, code):
    older, newer = jax_env("0.5.3"), jax_env("0.10.2")
    program = f"import jax, jax.numpy as jnp; {code}"
    log = run(older.python, "-c", program, env={"JAX_TRACEBACK_FILTERING": "off"}, status=1).stderr
    words = "The job did not use the jax 0.10.2 that is installed here"
    assert words in json.dumps(report_on(newer, log, None))
    cut_short = "\n".join(
        line[:20] if line.startswith("    ") else line for line in log.split("\n")
    )
    for text in (log, cut_short, json.dumps({"stderr": log})):
        assert "The job did not use" not in json.dumps(report_on(older, text, None))


@pytest.mark.parametrize(
    ("jax", "orbax", "wanted"),
    [
        ("0.5.3", "0.5.23", "orbax-checkpoint>0.5.23,<=0.11.13"),
        ("0.5.3", "0.11.13", "orbax-checkpoint>0.11.13,<=0.11.17"),  # no release of its time is left
        ("0.12.2", "0.5.23", "orbax-checkpoint>0.5.23"),
    ],
)  # fmt: skip
def test_a_library_is_upgraded_to_a_release_of_this_jaxs_time(packages, jax, orbax, wanted):
    env = packages(jax=jax, **{"orbax-checkpoint": f"{orbax} jax"})
    error = "AttributeError: module 'jax' has no attribute 'xla_computation'"
    (cause,) = explained(env, traceback(error, "orbax_checkpoint/a.py:save:jax.xla_computation(f)"))
    assert commands(cause)[0] == [wanted, f"jax=={jax}"]


@pytest.mark.parametrize("is_from_here", [True, False])
def test_a_traceback_from_this_folder_outweighs_the_catalog_for_a_private_name(
    packages, is_from_here
):
    """jax 0.5.0 defines this name only under a condition that does not hold."""
    env = packages(jax="0.5.0", somelib="1.0 jax")
    error = "AttributeError: module 'jax._src.config' has no attribute 'enable_memories'"
    log = traceback(error, "somelib/a.py:save:jax._src.config.enable_memories.value")
    (cause,) = explained(env, log.replace("/env/", f"{env.prefix}/") if is_from_here else log)
    assert cause["applies_here"] is is_from_here


@pytest.mark.parametrize(
    ("limit", "wanted"),
    [
        (
            "<=0.1.8",
            ["chex>0.1.7,<=0.1.86", "jax==0.4.24", "numpy<2.0", "holder>1.0"],
        ),  # chex has no 0.1.8
        ("<0.1.85", ["chex>0.1.7,<0.1.85,<=0.1.86", "jax==0.4.24", "numpy<2.0"]),
    ],
)
def test_an_upgrade_does_not_pass_another_packages_limit_on_the_library(packages, limit, wanted):
    env = packages(jax="0.4.24", chex="0.1.7 jax", holder=f"1.0 chex{limit}")
    error = "AttributeError: module 'jax.random' has no attribute 'KeyArray'"
    (cause,) = explained(env, traceback(error, "chex/a.py:<module>:jax.random.KeyArray"))
    assert commands(cause)[0] == wanted


@pytest.mark.parametrize(("jaxtyping", "first"), [("0.2.28", "jaxtyping>0.2.28"), ("0.3.2", "equinox>0.12.2")])  # fmt: skip
def test_the_dates_of_two_libraries_decide_which_one_moves_first(packages, jaxtyping, first):
    env = packages(jax="0.5.3", equinox="0.12.2 jax jaxtyping", jaxtyping=jaxtyping)
    log = traceback("TypeError: a conflict", "equinox/a.py:<module>", "jaxtyping/b.py:make")
    assert commands(explained(env, log)[0])[0][0] == first


def test_a_path_that_jupyterlab_has_made_a_link_is_a_frame(packages):
    path = f"{SITE}/jax/_src/core.py:2469"
    log = f"Cell In[15], line 7\nFile [{path}](http://127.0.0.1:8888/lab/core.py#line=2468), in f(a)\nTypeError: no\n"
    assert "at jax/_src/core.py:2469 in f" in report_on(packages(jax="0.5.3"), log, 1)["leads"][1]


def test_a_message_without_its_exceptions_name_counts_only_at_the_start_of_a_line(packages):
    env = packages(jax="0.6.2")
    (cause,) = explained(env, "module 'jax' has no attribute 'tree_map'")
    assert "jax.tree_map, which jax 0.6.0 removed" in cause["here"][0]
    assert explained(env, "INFO: skipped, as module 'jax' has no attribute 'tree_map'", 1) == []


def test_an_attribute_that_a_class_still_served_on_request_went_only_later(packages):
    error = "AttributeError: 'Config' object has no attribute 'define_bool_state'"
    (cause,) = explained(packages(jax="0.4.26", somelib="1.0"), traceback(error, "somelib/a.py:f"))
    assert "which jax 0.4.25 removed" in cause["here"][0]


@pytest.mark.parametrize(("right", "is_suspected"), [("saver.load()", True), ("1, 2, 3", False)])
def test_an_error_about_the_result_of_a_librarys_function_casts_doubt_on_that_library(
    jax_env, tmp_path, right, is_suspected
):
    environment = jax_env()
    environment.add_library("saver", "def load(): return 1, 2, 3")
    (tmp_path / "train.py").write_text(f"import saver\nstate, step = {right}\n")
    log = run(environment.python, tmp_path / "train.py", status=1).stderr
    lead = report_on(environment, log, 1)["leads"][1]
    assert ("about a part of saver 1.0" in lead) == is_suspected


@pytest.mark.parametrize(
    ("code", "is_blamed"),
    [
        ("if hasattr(jax, 'tree_map'):\n    f = jax.tree_map", False),
        ("try:\n    f = jax.tree_map\nexcept AttributeError:\n    pass", False),
        ("if hasattr(jax, 'other'):\n    pass\nelse:\n    f = jax.tree_map", True),
        ("try:\n    f = jax.tree_map\nexcept KeyError:\n    pass", True),
    ],
)
def test_a_use_that_allows_for_the_missing_name_is_not_blamed(jax_env, code, is_blamed):
    environment = jax_env("0.10.2")
    environment.add_library("careful", f"import jax\n{code}")
    (cause,) = explained(environment, "AttributeError: module 'jax' has no attribute 'tree_map'")
    assert ("careful 1.0" in cause["here"][0]) == is_blamed


def test_a_real_use_of_a_donated_array_is_named(jax_env):
    environment = jax_env()
    code = "import jax; x = jax.numpy.ones(3); jax.jit(lambda x: x + 1, donate_argnums=0)(x); x + 1"
    (cause,) = explained(environment, run(environment.python, "-c", code, status=1).stderr)
    assert cause["id"] == "donated-array"


def test_a_module_of_an_extra_that_comes_from_a_repository_gets_no_command(packages):
    need = "inner@git+https://example.org/inner ; extra == 'all'"
    env = packages(jax="0.10.0")
    env.record_package("somelib", "1.0", "jax", need)
    log = traceback("ModuleNotFoundError: No module named 'inner'", "somelib/a.py:<module>")
    (cause,) = explained(env, log)
    assert (commands(cause), cause["remedy"]) == ([], "Install the package that has that module.")


@pytest.mark.parametrize(
    ("version", "older"), [("0.6.2", ["optics<0.6.2", "optics<0.6"]), ("0.0.6", ["optics<0.0.6"])]
)
def test_the_series_before_a_librarys_is_tried_only_if_there_can_be_one(env, version, older):
    env.record_package("jax", "0.4.38")
    env.record_package("optics", version, "jax")
    log = traceback("AttributeError: module 'optics' has no attribute 'lens'")
    seen, context = Observation(FAIL, "it failed", log=log), Context.of(effective(env))
    (cause,) = causes_in_log(seen, context, lambda name: Observation(PASS, ""))
    assert [change[0] for change in cause.changes] == [f"optics>{version}", *older]


@pytest.mark.parametrize(("own", "is_suspected"), [("class MLP: pass", False), ("", True)])
def test_a_class_of_the_users_own_is_no_part_of_a_library(env, tmp_path, own, is_suspected):
    env.record_package("jax", "0.10.2")
    env.add_library("layers", "class MLP: pass")
    (tmp_path / "job.py").write_text(own)
    error = "TypeError: MLP.__init__() got an unexpected keyword argument 'depth'"
    leads = report_on(env, traceback(error, f"{tmp_path}/job.py:<module>"), 1)["leads"]
    assert ("layers" in " ".join(leads)) == is_suspected


@pytest.mark.parametrize(
    "error",
    [
        "TypeError: write(): incompatible function arguments. These are supported:\n    1. (self: stores.Store) -> None",
        "TypeError: The value is of type <class 'stores.tracking.Dict'> and is no array",
    ],
)
def test_the_package_of_a_type_in_the_message_is_suspected(env, error):
    env.record_package("jax", "0.10.2")
    env.add_library("stores", "")
    leads = report_on(env, traceback(error, "jax/_src/api.py:put"), 1)["leads"]
    assert "another release of stores may cure it" in " ".join(leads)


def test_an_error_in_the_users_callback_is_no_accident_of_jax(packages):
    error = "jax.errors.JaxRuntimeError: INTERNAL: CpuCallback error calling callback: Traceback"
    report = report_on(packages(jax="0.7.2"), traceback(error, "jax/_src/api.py:wait"), None)
    assert "another release of jax may cure" not in json.dumps(report)


@pytest.mark.parametrize("need", ["jax>=0.10", "somelib<=1.0"])
def test_no_command_asks_an_index_for_a_package_that_came_from_a_folder(packages, need):
    env = packages(jax="0.10.0", somelib="1.0")
    (env.record_package("private", "1.0", need) / "direct_url.json").write_text("{}")
    error = "AttributeError: module 'jax' has no attribute 'device_put_replicated'"
    (cause,) = explained(env, traceback(error, "somelib/pmap.py:spread", DEPRECATIONS))
    (command,) = commands(cause)
    assert ("private" in " ".join(command), "would break private" in cause["remedy"]) == (
        False,
        True,
    )


def test_a_lead_quotes_an_assertion_that_has_no_message(packages):
    log = traceback("AssertionError", "jax/_src/array.py:__iter__:assert self.is_fully_addressable")
    lead = report_on(packages(jax="0.8.0"), log, 1)["leads"][0]
    assert lead == "Line 5 has AssertionError, from `assert self.is_fully_addressable`"


@pytest.mark.parametrize(
    ("module", "offered"),
    [("six", ["six"]), ("PIL", ["pillow"]), ("haiku", ["dm-haiku"]), ("orbax.export", [])],
)
def test_a_well_known_module_that_a_library_does_not_require(packages, module, offered):
    log = traceback(f"ModuleNotFoundError: No module named '{module}'", "somelib/a.py:<module>")
    (cause,) = explained(packages(jax="0.6.2", somelib="1.0 jax"), log)
    assert [command[0] for command in commands(cause)] == offered


@pytest.mark.parametrize(
    ("library", "need", "wanted"),
    [
        ("dm-haiku", "jax>=0.11.0", "dm-haiku<=0.0.12"),  # its last release of that jax's time
        ("somelib", "jax>=0.11.0", "somelib<0.0.17"),
        ("somelib", "jax<0.4.20", "somelib>0.0.17"),
    ],
)
def test_a_limit_in_an_extra_moves_the_library_in_one_direction(packages, library, need, wanted):
    env = packages(jax="0.4.26", **{library: f'0.0.17 {need};extra=="jax"'})
    error = "AttributeError: module 'jax.core' has no attribute 'take_current_trace'"
    (cause,) = explained(env, traceback(error, f"{library.replace('-', '_')}/a.py:<module>"))
    assert commands(cause)[0] == [wanted, "jax==0.4.26"]


@pytest.mark.parametrize(
    ("kind", "is_named"), [("engine._structs.Model", True), ("numpy.ndarray", False)]
)
def test_a_compiled_class_leads_to_the_package_that_its_name_gives(packages, kind, is_named):
    env = packages(jax="0.6.2 numpy", numpy="2.2.0", somelib="1.0 jax engine", engine="4.2.0")
    log = traceback(
        f"AttributeError: '{kind}' object has no attribute 'mix'", "somelib/a.py:f:m.mix"
    )
    lead = report_on(env, log, 1)["leads"][1]
    assert ("may be about a part of" in lead) == ("another release of engine" in lead) == is_named


def test_arguments_that_do_not_fit_lead_to_the_calling_library_too(packages):
    env = packages(jax="0.6.2", sampler="1.0 jax", models="6.1")
    error = "TypeError: build.<locals>.kernel() got an unexpected keyword argument 'method'"
    lead = report_on(env, traceback(error, "models/a.py:f", "sampler/b.py:g"), 1)["leads"][1]
    assert "another release of sampler or models, or an older jax may cure it" in lead


@pytest.mark.parametrize(
    ("jax", "first"), [("0.6.2", "jax<0.6.0"), ("0.7.2", "distrax>0.1.5,<=0.1.7")]
)
def test_an_upgrade_is_offered_only_if_a_later_release_accepts_this_jax(packages, jax, first):
    log = traceback("AttributeError: module 'jax.core' has no attribute 'Var'", "distrax/a.py:f")
    (cause,) = explained(packages(jax=jax, distrax="0.1.5 jax"), log)
    assert commands(cause)[0][0] == first


def test_a_lead_quotes_the_line_after_a_colon(packages):
    log = traceback("ValueError: the mesh is wrong:\n  it has no axis x", "jax/_src/mesh.py:f")
    lead = report_on(packages(jax="0.8.0"), log, 1)["leads"][0]
    assert lead.endswith("has ValueError: the mesh is wrong: it has no axis x")


@pytest.mark.parametrize(("library", "is_known"), [("somelib", False), ("flax", True)])
def test_the_upgrade_of_an_unknown_library_comes_second_and_may_not_exist(
    packages, library, is_known
):
    error = "AttributeError: module 'jax' has no attribute 'tree_map'"
    env = packages(jax="0.6.2", **{library: "0.8.0 jax"})
    (cause,) = explained(env, traceback(error, f"{library}/a.py:f"))
    assert commands(cause)[0 if is_known else 1][0].startswith(f"{library}>0.8.0")
    assert (f"does not know the releases of {library}" in cause["remedy"]) != is_known


def test_a_submodule_that_nothing_has_imported_needs_no_other_release(jax_env, tmp_path):
    environment, program = jax_env(), tmp_path / "train.py"
    program.write_text("import jax\njax.flatten_util.ravel_pytree\n")
    log = run(environment.python, program, status=1).stderr
    (cause,) = explained(environment, log)
    assert (cause["id"], cause["applies_here"]) == ("submodule-not-imported", True)
    assert cause["remedy"] == "Add `import jax.flatten_util` at the start of your program."
    program.write_text("import jax.flatten_util\n" + program.read_text())
    run(environment.python, program)


def test_a_name_whose_jax_needs_a_later_python_gets_no_command(tmp_path):
    environment = venv(tmp_path / "venv")
    (folder,) = environment.prefix.glob("lib/python3*")
    environment.record_package("jax", "0.6.2")
    folder.rename(folder.with_name("python3.10"))
    (cause,) = explained(
        environment, traceback("AttributeError: module 'jax' has no attribute 'set_mesh'")
    )
    assert cause["remedy"].endswith("uses the name. jax 0.7.1 needs a later Python than 3.10.")


@pytest.mark.parametrize(
    ("python", "said"),
    [
        ("3.12", "'jax-md>0.2.8,<=0.2.26'"),
        ("3.10", "'jax-md>0.2.8,<=0.2.28'"),  # that release accepts Python 3.10 again
        ("3.9", "The later releases of jax-md that conda-xla knows need a later Python than 3.9."),
    ],
)
def test_an_upgrade_suits_the_environments_python(tmp_path, python, said):
    environment = venv(tmp_path / "venv")
    (folder,) = environment.prefix.glob("lib/python3*")
    environment.record_package("jax", "0.5.0")
    (environment.record_package("jax-md", "0.2.8") / "RECORD").write_text(
        "jax_md/rigid_body.py,,\n"
    )
    (folder / "site-packages/jax_md").mkdir()
    (folder / "site-packages/jax_md/rigid_body.py").write_text("KeyArray = random.KeyArray\n")
    folder.rename(folder.with_name(f"python{python}"))
    log = (
        'Traceback (most recent call last):\n  File "/e/site-packages/jax_md/rigid_body.py", line 1, in <module>\n'
        "    KeyArray = random.KeyArray\nAttributeError: module 'jax.random' has no attribute 'KeyArray'\n"
    )
    (cause,) = explained(environment, log)
    assert said in cause["remedy"]


def test_a_pickle_is_blamed_even_if_the_package_that_loads_it_is_not_here(env):
    env.record_package("jax", "0.10.2")
    error = "TypeError: ShapedArray.__new__() got an unexpected keyword argument 'named_shape'"
    log = traceback(error, "grids/benchmarks.py:load", "jax/_src/array.py:_reconstruct_array")
    assert explained(env, log)[0]["remedy"].startswith("The pickled file holds the name.")


def test_no_upgrade_leads_to_a_pair_with_a_known_issue(packages):
    error = "TypeError: As of JAX v0.7, parameters to jaxpr equations must be hashable"
    log = traceback(error, "equinox/internal.py:loop", "jax/_src/core.py:bind")
    (cause,) = explained(packages(jax="0.7.0", equinox="0.12.2"), log)
    assert ("'jax<0.7.0'" in cause["remedy"], "'equinox>" in cause["remedy"]) == (True, False)


def test_no_upgrade_asks_for_a_later_release_than_the_newest_known(packages):
    env = packages(jax="0.10.2", flax="0.8.0")
    env.record_package("lightweight-mmm", "0.1.9", "flax==0.8.0")
    error = "AttributeError: module 'jax' has no attribute 'tree_map'"
    (cause,) = explained(env, traceback(error, "flax/core.py:map", DEPRECATIONS))
    assert "lightweight-mmm>" not in cause["remedy"]
    assert "would break the newest known lightweight-mmm" in cause["remedy"]


def test_a_none_within_jax_is_no_wrong_call(packages):
    log = traceback(
        "TypeError: 'NoneType' object is not iterable", "jax/_src/numpy/lax_numpy.py:insert"
    )
    leads = report_on(packages(jax="0.7.2"), log, 1)["leads"]
    assert "another release of jax may cure it" in " ".join(leads)


@pytest.mark.parametrize(("name", "numpy"), [("float", "1.26.4"), ("object", "2.0.2")])
def test_the_aliases_that_numpy_had_long_deprecated(packages, name, numpy):
    error = f"AttributeError: module 'numpy' has no attribute '{name}'."
    log = traceback(error, f"somelib/a.py:f:np.{name}", "numpy/__init__.py:__getattr__")
    (cause,) = explained(packages(jax="0.4.23", somelib="1.0", numpy=numpy), log)
    assert f"numpy.{name}, which numpy 1.24 removed on 2022-12-18" in cause["here"][0]


@pytest.mark.parametrize(
    ("code", "python", "change"),
    [
        ("import imp", "an earlier", "somelib>1.0"),
        ("from collections import Mapping", "an earlier", "somelib>1.0"),
        ("from typing import ReadOnly", "a later", "somelib<1.0"),
        ("compile(\"t'{1}'\", __file__, 'exec')", "a later", "somelib<1.0"),
    ],
)
def test_a_package_for_another_python_moves_towards_this_python(jax_env, code, python, change):
    environment = jax_env()
    environment.add_library("somelib", code)
    log = run(environment.python, "-c", "import somelib", status=1).stderr
    (cause,) = explained(environment, log)
    assert f"was written for {python} Python" in cause["here"][0]
    assert commands(cause)[0][-2] == change


def test_numpy_1_is_not_kept_for_a_jax_that_needs_numpy_2(packages):
    env = packages(jax="0.10.2 numpy>=2.0 scipy>=1.14", numpy="1.26.4", scipy="1.12.0")
    (check,) = env.json("doctor", "versions", status=1)["checks"]
    assert "scipy>=1.14" in json.dumps(check) and "numpy<2" not in json.dumps(check)


@pytest.mark.parametrize(("jaxtyping", "more"), [("0.2.28", ["jaxtyping>=0.2.33"]), ("0.2.34", [])])
def test_an_upgrade_brings_what_the_new_release_needs_and_does_not_declare(
    packages, jaxtyping, more
):
    env = packages(jax="0.8.2", equinox="0.11.4 jax", jaxtyping=jaxtyping)
    error = "AttributeError: module 'jax' has no attribute 'tree_map'"
    (cause,) = explained(env, traceback(error, "equinox/_tree.py:f:jax.tree_map"))
    assert commands(cause)[0][1:] == ["jax==0.8.2", *more]


def test_a_librarys_need_for_another_jaxlib_does_not_hide_a_clash_with_scipy(packages):
    env = packages(jax="0.4.23", scipy="1.13.0", somelib="1.0 jax>=0.4.28")
    error = "AttributeError: module 'scipy.linalg' has no attribute 'tril'"
    (cause,) = explained(env, traceback(error, "jax/_src/scipy/linalg.py:<module>:linalg.tril"))
    assert commands(cause)[0][0] == "scipy<1.13"


def test_another_release_of_a_library_holds_jax_beside_jaxlib(packages):
    env = packages(jax="0.4.35", somelib="1.0 jaxlib>=0.4.38")
    (check,) = env.json("doctor", "versions", status=1)["checks"]
    assert commands(check["problems"][0])[0] == ["somelib!=1.0", "jax==0.4.35", "jaxlib==0.4.35"]


@pytest.mark.parametrize("width", [44, 80, 200])
def test_the_frames_of_rich_are_read_however_they_are_wrapped(jax_env, tmp_path, width):
    environment, program = jax_env("libraries"), tmp_path / "train.py"
    environment.add_library("somelib", "import jax\njax.tree_map")
    program.write_text("import rich.traceback\nrich.traceback.install()\nimport somelib")
    variables = {"COLUMNS": str(width), "PYTHONIOENCODING": "utf-8"}
    log = run(environment.python, program, status=1, env=variables).stderr
    assert explained(environment, log)[0]["here"][0].startswith("somelib 1.0 was written for")


@pytest.mark.parametrize(("need", "second"), [("jax>=0.6", [["jax==0.6.2", "jaxlib==0.6.2"]]), ("jax>=0.7", [])])  # fmt: skip
def test_jax_may_go_back_to_its_plugin_if_no_library_objects(packages, need, second):
    env = packages(jax="0.12.2", somelib=f"1.0 {need}", **{"jax-cuda12-plugin": "0.6.2"})
    (check,) = env.json("doctor", "versions", status=1)["checks"]
    first, *others = commands(check["problems"][0])
    assert ("jax-cuda12-plugin==0.12.2" in first, [one[:2] for one in others]) == (True, second)
