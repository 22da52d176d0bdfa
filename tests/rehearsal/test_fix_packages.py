"""`doctor --fix` tries changes of packages in copies, with a real resolver."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.processes import pid_in, started
from support.tools import run, tool
from support.wheels import checksums

from conda_xla_env.diagnosis.package_changes import with_changes
from conda_xla_env.diagnosis.results import FAIL, Result, finding, from_findings, skipped
from conda_xla_env.environment.facts import Facts
from conda_xla_env.environment.stack import Stack
from conda_xla_env.flags import api_history
from conda_xla_env.rehearsal.day_search import Outcome
from conda_xla_env.rehearsal.later_releases import search_between
from conda_xla_env.rehearsal.package_trials import MOST_FOLLOWED, PackageTrials
from conda_xla_env.rehearsal.trial_copies import Baseline, TrialCopies

pytestmark = pytest.mark.integration
JAX = ("jax==0.10.2", "jaxlib==0.10.2")


def fixed(environment, *arguments, **options):
    done = environment.cli("doctor", "--fix", "--json", *arguments, status=1, **options)
    assert "conda-xla-copy-" not in done.stdout
    assert "uses the network" in done.stderr
    return {check["id"]: check for check in json.loads(done.stdout)["checks"]}


def test_the_hint_leads_to_a_tried_command_that_cures(made, wheels):
    wheels.add("flax", "1.0", "jax<0.8")
    environment = made(*JAX, "flax")
    before = checksums(environment.prefix)
    report = environment.cli("doctor", "versions", status=1).stdout
    (hint,) = re.findall("untried: +`(.*)` tries", report)
    variables = os.environ | {"PATH": f"{Path(tool('conda-xla')).parent}:/bin"}
    report = run("sh", "-c", hint, status=1, env=variables).stdout
    assert checksums(environment.prefix) == before
    assert re.search("rejected: flax.*no solution", report)
    assert "not tried" not in report
    (command,) = re.findall("`(.*)`", report)
    assert command.endswith(" jax==0.7.1 jaxlib==0.7.1")
    run("sh", "-c", command)
    environment.cli("doctor", "versions,imports", "--strict")


def test_a_change_that_breaks_an_import_is_rejected_though_imports_was_not_named(made, wheels):
    wheels.add("flax", "1.0", "jax<0.8")
    wheels.add("optax", "1.0", "jax", code="import jax\nassert jax.__version__ == '0.10.2'")
    tried = fixed(made(*JAX, "flax", "optax"), "versions")["versions"]["tried"]
    assert not any(one["command"] for one in tried)
    assert tried[1]["rejection"].startswith("imports then fails: optax 1.0 does not import")


def test_the_cure_of_a_check_that_a_change_has_harmed_is_tried_on_top(made, wheels):
    wheels.add("flax", "1.0", "jax<0.8")
    wheels.add("optax", "1.0", "jax", code="import jax\nassert jax.__version__ == '0.10.2'")
    wheels.add("optax", "2.0", "jax")
    tried = fixed(made(*JAX, "flax", "optax==1.0"), "versions")["versions"]["tried"]
    assert tried[-1]["command"].endswith(" jax==0.7.1 jaxlib==0.7.1 optax==2.0")


def test_a_release_that_the_checks_would_not_examine_does_not_count(made, wheels):
    wheels.add("flax", "1.0", "jax>99")
    wheels.add("flax", "2.0")
    tried = fixed(made(*JAX, "flax==1.0"), "versions")["versions"]["tried"]
    assert tried[0]["rejection"] == "flax then does not require JAX, so it is not examined"


def test_a_package_whose_requirement_would_break_moves_along(made, wheels):
    wheels.add("flax", "1.0", "jax", "base>=2")
    for version in ("1.0", "2.0"):
        wheels.add("base", version)
        wheels.add("plots", version, f"base=={version}")
    tried = fixed(made(*JAX, "flax", "base==1.0", "plots==1.0"), "versions", "--strict")
    first, *_, last = tried["versions"]["tried"]
    assert first["rejection"] == "plots 1.0 needs base==1.0, and would get 2.0"
    assert last["command"].endswith(" base==2.0 plots==2.0")


def test_a_new_dependency_that_does_not_import_breaks_nothing(made, wheels):
    wheels.add("flax", "1.0", "jax<0.8")
    wheels.add("flax", "2.0", "jax", "exporter")
    wheels.add("exporter", "1.0", "jax", code="import tensorflow")
    (tried,) = fixed(made(*JAX, "flax==1.0"), "versions")["versions"]["tried"]
    assert tried["command"].endswith(" exporter==1.0 flax==2.0")
    assert tried["warning"] is None


def test_with_a_rehearsal_the_tried_command_makes_both_changes(made, wheels):
    wheels.add("flax", "1.0", "jax<0.8")
    wheels.add("flax", "2.0", "jax")
    environment = made("jax==0.7.1", "jaxlib==0.7.1", "flax==1.0")
    check = fixed(environment, "versions", "--with", "jax==0.10.2")["versions"]
    assert check["tried"][-1]["command"].endswith(" flax==2.0 jax==0.10.2 jaxlib==0.10.2")
    assert "not tried" not in json.dumps(check)


def test_offline_the_remedy_stays_untried_and_the_report_says_why(made, wheels):
    wheels.add("flax", "1.0", "jax<0.8")
    environment = made(*JAX, "flax")
    del os.environ["UV_CONFIG_FILE"]
    check = fixed(environment, "versions", env={"UV_OFFLINE": "1"})["versions"]
    assert (check["tried"], check["not_tried"][:13]) == ([], "uv is offline")
    assert "(not tried)" in check["problems"][0]["remedy"]


def search(made, wheels, verdict):
    """Runs the search on a check that `verdict` decides, from the release of scipy alone."""
    for minor in range(10):
        wheels.add("scipy", f"1.{minor}")
    facts = Facts(str(made(*JAX, "scipy")), os.environ)

    def results(facts, ids):
        minor = int(facts.version("scipy")[2:])
        fault = with_changes(finding(FAIL, f"scipy 1.{minor}"), facts, [(f"scipy<1.{minor}",)])
        seen = verdict(minor) or from_findings([fault])
        return [Result(name, seen if name == "backend" else from_findings([])) for name in ids]

    today = {result.id: result for result in results(facts, ["versions", "imports", "backend"])}
    copies = TrialCopies(
        Baseline(facts, (), Stack(facts), today),
        lambda copy, ids: results(copy.stack().facts, ids),
        lambda text: print(text, file=sys.stderr),
    )
    return PackageTrials(copies).with_trials(today["backend"]).diagnosed


def test_the_changes_that_a_copy_proposes_are_followed(made, wheels):
    first, second = search(made, wheels, lambda minor: minor <= 7 and from_findings([])).tried
    assert first.rejection == "backend still fails: scipy 1.8"
    assert second.command.endswith(" scipy==1.7")


def test_the_search_has_a_limit(made, wheels):
    found = search(made, wheels, lambda minor: None)
    assert [bool(one.rejection) for one in found.tried] == [True] * (1 + MOST_FOLLOWED)
    assert found.not_tried.startswith("scipy<1.5. --fix stops after")


def test_a_check_that_is_skipped_in_the_copy_is_not_cured(made, wheels):
    (tried,) = search(made, wheels, lambda minor: minor < 9 and skipped("nothing to do")).tried
    assert tried.rejection == "backend then is skipped: nothing to do"


@pytest.mark.parametrize(
    "code",
    [
        "import jax\njax.device_put_replicated(1.0, jax.devices())\n",
        "from jax import device_put_replicated\n",
    ],
    ids=["uses the name", "only imports it"],
)
def test_a_program_that_needs_an_older_real_jax_is_run_again_and_cured(jax_env, only_jax, code):
    environment = jax_env("0.10.2")
    only_jax("0.7.1")
    program = environment.prefix.with_name("train.py")
    program.write_text(code)
    arguments = ["program-run", "--", "python", program]
    check = fixed(environment, *arguments)["program-run"]
    assert check["tried"][-1]["command"].endswith(" jax==0.7.1 jaxlib==0.7.1")
    assert ("computes nothing" in str(check["tried"][-1]["warning"])) == ("(" not in code)


@pytest.mark.parametrize("working", ["0.7.1", "0.11.0"], ids=["the one before", "the next one"])
def test_after_a_crash_the_neighbouring_releases_of_jax_are_tried(made, wheels, working):
    wheels.add_jax("0.11.0")
    code = f"import jax, os\nif jax.__version__ != {working!r}: os.abort()"
    check = fixed(made(*JAX), "program-run", "--", "python", "-c", code)["program-run"]
    assert check["tried"][-1]["command"].endswith(f" jax=={working} jaxlib=={working}")


def test_a_library_that_requires_a_jax_without_the_name_is_also_tried_older(made, wheels):
    wheels.add("flax", "1.0", "jax")
    wheels.add("flax", "2.0", "jax>=0.10", code="from jax import tree_map")
    tried = fixed(made(*JAX, "flax"), "imports")["imports"]["tried"]
    assert tried[-1]["command"].endswith(" flax==1.0")


def test_a_requirement_with_no_solution_is_not_tried_again_with_others(made, wheels):
    wheels.add("flax", "1.0", "jax", "base", code="from base import solve")
    for version in ("0.1", "0.2", "0.3"):
        wheels.add("base", version, code="solve = 1" * (version == "0.1"))
    tried = fixed(made(*JAX, "flax", "base"), "imports")["imports"]["tried"]
    assert [one["requirements"][0] for one in tried] == ["flax>1.0", "base<0.3", "base<0.2"]
    assert tried[-1]["command"].endswith(" base==0.1")


def test_a_package_that_did_not_import_before_is_not_broken_by_a_change(made, wheels):
    wheels.add("flax", "1.0", "jax<0.8", "exporter")
    wheels.add("flax", "2.0", "jax")
    wheels.add("exporter", "1.0", "jax", code="import tensorflow")
    (tried,) = fixed(made(*JAX, "flax==1.0", "exporter"), "versions")["versions"]["tried"]
    assert tried["command"].endswith(" flax==2.0")
    assert tried["warning"].startswith("imports then reports a fault that is there today: exporter")


def test_a_log_gets_the_command_that_shows_what_its_remedy_breaks(made, wheels):
    wheels.add("flax", "1.0", "jax", code="old = 1\ndef step():\n    from jax import tree_map")
    wheels.add("flax", "2.0", "jax")
    wheels.add("trainer", "1.0", "jax", code="from flax import old")
    environment = made(*JAX, "flax==1.0", "trainer")
    log = run(environment.python, "-c", "import flax; flax.step()", status=1).stderr
    report = environment.cli("explain", "--log", "-", input=log).stdout
    (command,) = re.findall(r"to test +`conda-xla (.*)`", report)
    rehearsed = environment.cli(*shlex.split(command), "imports", status=1).stdout
    assert "trainer 1.0 does not import" in rehearsed


def test_only_the_run_in_the_real_environment_shows_its_output(made, wheels):
    code = (
        "import jax, os\n"
        "for stream in 1, 2: os.write(stream, f'ran on {jax.__version__}'.encode())\n"
        "if jax.__version__ != '0.7.1': os.abort()"
    )
    done = made(*JAX).cli("doctor", "--fix", "program-run", "--", "python", "-c", code, status=1)
    assert "jax==0.7.1 jaxlib==0.7.1" in done.stdout
    for printed in (done.stdout, done.stderr):
        assert set(re.findall(r"ran on (\d+\.\d+)", printed)) == {"0.10"}


def test_a_release_between_the_next_and_the_newest_is_found(made, wheels):
    for release in api_history.releases_after("jax", "0.7.1"):
        wheels.add_jax(release.version)
    code = (
        "import jax, os\n"
        "series = int(jax.__version__.split('.')[1])\n"
        "if series < 11: os.abort()\n"
        "if series > 11: raise SystemExit('too new')"
    )
    environment = made("jax==0.7.1", "jaxlib==0.7.1")
    check = fixed(environment, "program-run", "--", "python", "-c", code)["program-run"]
    assert re.search(r" jax==0\.11\.\d ", check["tried"][-1]["command"])


@pytest.mark.parametrize("first_good", [0, 7, 16, 29])
def test_the_search_between_releases_finds_one_that_passes_among_thirty(first_good):
    ran = []

    def outcome_with(version):
        ran.append(int(version))
        if ran[-1] == first_good:
            return Outcome.CURED
        return Outcome.SAME_FAILURE if ran[-1] < first_good else Outcome.OTHER_FAILURE

    search_between([str(number) for number in range(30)], outcome_with)
    assert ran[-1] == first_good


def first_command(environment, code):
    log = run(environment.python, "-c", code, status=1).stderr
    (cause,) = environment.json("explain", "--log", "-", input=log)["causes"]
    return re.findall("`(.*?)`", cause["remedy"])[0]


def test_an_untried_upgrade_respects_the_limit_that_another_package_puts_on_a_dependency(
    made, wheels
):
    wheels.add("flax", "1.0", "jax", "hub", code="from jax import tree_map")
    wheels.add("flax", "2.0", "jax", "hub")
    wheels.add("flax", "3.0", "jax", "hub>=1")
    wheels.add("reader", "1.0", "hub>=0.1,<1", code="import hub\nassert hub.__version__ < '1'")
    for version in ("0.9", "1.5"):
        wheels.add("hub", version)
    environment = made(*JAX, "flax==1.0", "reader", "hub==0.9")
    run("sh", "-c", first_command(environment, "import flax"))
    run(environment.python, "-c", "import reader, flax; assert flax.__version__ == '2.0'")


@pytest.mark.parametrize(("least", "chosen"), [("1.25", "1.26"), ("2.1", "2.4")])
def test_an_untried_command_keeps_numpy_1_if_the_requirement_allows_it(made, wheels, least, chosen):
    wheels.add("model", "1.0", "jax", f"numpy>={least}", code="from numpy import dtypes")
    for version in ("1.23", "1.26", "2.4"):
        wheels.add("numpy", version)
    environment = made(*JAX, "model", "numpy==1.23")
    run("sh", "-c", first_command(environment, "import model"))
    run(environment.python, "-c", f"import numpy; assert numpy.__version__ == {chosen!r}")


@pytest.mark.parametrize("working", ["1.0", "2.0.1", "3.0"])
def test_a_name_that_your_own_code_asks_of_a_library_is_sought_in_both_directions(
    made, wheels, working
):
    for version in ("1.0", "2.0.1", "2.0.2", "3.0"):
        wheels.add("model", version, "jax", code="optim = 1" * (version == working))
    command = ["program-run", "--", "python", "-c", "from model import optim"]
    check = fixed(made(*JAX, "model==2.0.2"), *command)["program-run"]
    assert check["tried"][-1]["command"].endswith(f" model=={working}")


def test_a_jax_that_is_older_than_the_checks_can_cure_and_the_report_says_that_it_is(
    made, wheels, tmp_path
):
    wheels.add_jax("0.4.31")
    (tmp_path / "train.py").write_text("import jax; assert jax.__version__ < '0.5'")
    command = ["program-run", "--", "python", tmp_path / "train.py"]
    cured = fixed(made("jax==0.7.1", "jaxlib==0.7.1"), *command)["program-run"]["tried"][-1]
    assert cured["command"].endswith(" jax==0.4.31 jaxlib==0.4.31")
    assert "older than the releases that the checks" in cured["warning"]


def test_a_package_that_has_overwritten_a_dependency_is_named_and_the_remedy_cures(made, wheels):
    wheels.add("flax", "1.0", "jax", "dispatch", code="from dispatch.rules import when")
    wheels.add("dispatch", "1.0", files={"dispatch/rules.py": "when = 1"})
    wheels.add("fork", "2.0", files={"dispatch/rules.py": "only_when = 1"})
    environment = made(*JAX, "flax", "dispatch")
    uv, target = tool("uv"), ("-p", environment.prefix)
    run(uv, "pip", "install", *target, "fork")
    report = environment.json("doctor", "imports", status=1)["checks"][0]["problems"][0]
    assert "fork 2.0 has overwritten files of dispatch 1.0" in report["case"]
    run(uv, "pip", "uninstall", *target, "fork")
    run(uv, *shlex.split(re.findall("`(.*)`", report["remedy"])[0])[1:])
    environment.cli("doctor", "imports", "--strict")


def test_ctrl_c_during_the_trials_still_shows_what_the_checks_found(made, wheels, tmp_path):
    waits = f"import os, time; print(os.getpid(), file=open('{tmp_path}/pid', 'w'), flush=True); time.sleep(99)"
    wheels.add("flax", "1.0", "jax<0.8")
    wheels.add("flax", "2.0", "jax", code=waits)
    command = [
        tool("conda-xla"),
        "doctor",
        "--fix",
        "versions",
        "-p",
        made(*JAX, "flax==1.0").prefix,
    ]
    with started(command, stdout=subprocess.PIPE) as process:
        pid_in(tmp_path / "pid")
        process.send_signal(signal.SIGINT)
        report = process.communicate(timeout=60)[0]
    assert process.returncode == 130
    assert re.search(r"FAIL +versions +flax 1.0 does not go with jax", str(report))


def test_ctrl_c_keeps_the_trials_that_have_finished(made, wheels, tmp_path):
    waits = f"import os, time; print(os.getpid(), file=open('{tmp_path}/pid', 'w'), flush=True); time.sleep(99)"
    for version, code in {"1.0": waits, "2.0": "pass", "3.0": "pass"}.items():
        wheels.add("model", version, "jax", code=f"def step():\n    {code}; len(1, 2)")
    prefix = made(*JAX, "model==2.0").prefix
    doctor = [tool("conda-xla"), "doctor", "--fix", "program-run", "-p", prefix]
    with started(
        [*doctor, "--", "python", "-c", "import model; model.step()"], stdout=subprocess.PIPE
    ) as process:
        pid_in(tmp_path / "pid")
        process.send_signal(signal.SIGINT)
        report = str(process.communicate(timeout=60)[0])
    assert process.returncode == 130
    assert re.search(r"rejected: model>2.0 .*untried: +The trials were interrupted", report, re.S)


def test_a_release_with_a_known_issue_is_no_cure(made, wheels):
    wheels.add("flax", "1.0", "jax<0.8")
    wheels.add("equinox", "0.13.0", "jax")
    tried = fixed(made(*JAX, "flax", "equinox"), "versions")["versions"]["tried"]
    assert not any(one["command"] for one in tried)
    assert "Equinox does not support jax 0.7.0 and 0.7.1" in tried[1]["rejection"]


@pytest.mark.parametrize("is_imported", [True, False])
def test_an_overwritten_dependency_counts_only_if_the_failing_file_imports_it(
    made, wheels, is_imported
):
    code = "import dispatch\n" * is_imported + "raise TypeError('no')"
    wheels.add("flax", "1.0", "jax", "dispatch", code=code)
    wheels.add("dispatch", "1.0", files={"dispatch/rules.py": "when = 1"})
    wheels.add("fork", "2.0", files={"dispatch/rules.py": "only_when = 1"})
    environment = made(*JAX, "flax", "dispatch")
    run(tool("uv"), "pip", "install", "-p", environment.prefix, "fork")
    report = environment.cli("doctor", "imports", status=1).stdout
    assert ("fork 2.0 has overwritten" in report) == is_imported


def test_the_cure_of_a_known_issue_is_tried_before_the_previous_release(made, wheels):
    for version in ("0.13.0", "0.13.1"):
        wheels.add("equinox", version, "jax", code="def solve(): return None.flatten")
    environment = made("jax==0.7.1", "jaxlib==0.7.1", "equinox==0.13.0")
    program = "python", "-c", "import equinox; equinox.solve()"
    tried = fixed(environment, "program-run", "--", *program)["program-run"]["tried"]
    assert tried[0]["requirements"] == ["jax==0.7.2", "equinox>=0.13.1"]


def test_the_error_that_other_releases_agree_on_is_quoted(made, wheels):
    for version, error in {
        "1.0": "too few axes",
        "2.0": "terms do not fit",
        "3.0": "too few axes",
    }.items():
        wheels.add("solver", version, "jax", code=f"def solve():\n    int({error!r})")
    program = ["--", "python", "-c", "import solver; solver.solve()"]
    check = fixed(made(*JAX, "solver==2.0"), "program-run", *program)["program-run"]
    assert "'terms do not fit'" in check["summary"]
    assert "'too few axes'. That error may say better" in check["notes"][-1]
