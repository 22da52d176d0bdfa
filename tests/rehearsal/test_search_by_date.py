"""`doctor --fix` finds the release with which a failure began."""

import json
import os
from datetime import date, timedelta

import pytest
from support.tools import run

from conda_xla_env.rehearsal.day_search import MOST_RUNS_WITHOUT_A_CURE, DaySearch, Outcome

TODAY = date(2026, 1, 1)
JAX = ("jax==0.10.2", "jaxlib==0.10.2")


def searched(outcome_of, every=7):
    """One package has a release every few days. `outcome_of` gets a release's age in days."""

    def releases_on(day):
        age = -((day - TODAY).days // every) * every
        return {"base": str(age)} if age else {}

    search = DaySearch(TODAY, releases_on, lambda day, found: outcome_of(int(found["base"])))
    pair = search.search([])
    return pair and [(TODAY - one.date).days for one in pair], len(search.runs)


@pytest.mark.parametrize("first_bad", [0, 7, 91, 364, 1001])
def test_the_search_ends_on_the_day_of_the_first_failing_release(first_bad):
    pair, runs = searched(lambda age: Outcome.CURED if age > first_bad else Outcome.SAME_FAILURE)
    assert pair == [first_bad + 1, first_bad]
    assert runs <= 13


def test_a_short_time_between_two_failures_is_found():
    def outcome_of(age):
        if age <= 420:
            return Outcome.SAME_FAILURE
        return Outcome.CURED if age <= 450 else Outcome.OTHER_FAILURE

    assert searched(outcome_of)[0] == [421, 420]


def test_the_search_passes_a_second_fault():
    def outcome_of(age):
        if age > 280:
            return Outcome.CURED
        return Outcome.SAME_FAILURE if age < 50 else Outcome.OTHER_FAILURE

    assert searched(outcome_of)[0] == [281, 280]


def test_a_failure_that_was_always_there_takes_one_run_for_each_step():
    assert searched(lambda age: Outcome.SAME_FAILURE) == (None, 6)


def test_the_runs_have_a_limit():
    search = DaySearch(TODAY, lambda day: {"base": str(day)}, lambda *_: Outcome.SAME_FAILURE)
    assert search.search(TODAY - timedelta(days) for days in range(1, 99)) is None
    assert len(search.runs) == MOST_RUNS_WITHOUT_A_CURE


@pytest.fixture
def published(wheels):
    """`model` fails with arrays 1.3, and with each of the eight releases after that."""
    days = {"jax-0.7.1": "2024-01-01", "jaxlib-0.7.1": "2024-01-01", "model-1.0": "2025-02-20"}
    wheels.add("model", "1.0", "jax", "arrays", code="import arrays\ndef step(): arrays.add()")
    for minor in range(12):
        body = "pass" if minor < 3 else "raise ValueError('needs a name')"
        wheels.add("arrays", f"1.{minor}", "jax", code=f"def add():\n    {body}\n")
        days[f"arrays-1.{minor}"] = f"2025-{minor + 1:02}-10"
    wheels.publish(days, otherwise="2025-01-01")


def program_run(environment, code="import model; model.step()"):
    arguments = ["doctor", "--fix", "--json", "program-run", "--", "python", "-c", code]
    return json.loads(environment.cli(*arguments, status=1).stdout)["checks"][0]


@pytest.mark.integration
def test_the_release_at_fault_is_named_and_only_that_package_moves(made, published):
    environment = made(*JAX, "model", "arrays")
    check = program_run(environment)
    assert check["by_date"] == (
        "It passes with the releases of 2025-04-09, and fails with those of 2025-04-10. "
        "The later day adds arrays 1.3."
    )
    assert check["tried"][-1]["command"].endswith(" arrays==1.2")
    assert check["not_tried"] is None
    assert "arrays<1.10" not in json.dumps(check["tried"])
    run("sh", "-c", check["tried"][-1]["command"])
    run(environment.python, "-c", "import model; model.step()")


@pytest.mark.integration
def test_an_error_about_shapes_is_searched_although_no_change_is_proposed(made, wheels):
    for version, body in {"1.0": "pass", "1.1": "raise ValueError('the shapes differ')"}.items():
        wheels.add("arrays", version, "jax", code=f"def add():\n    {body}\n")
    wheels.publish({"arrays-1.1": "2025-01-20"}, otherwise="2024-01-01")
    check = program_run(made(*JAX, "arrays"), "import arrays; arrays.add()")
    assert check["tried"][-1]["command"].endswith(" arrays==1.0")


@pytest.mark.integration
def test_an_error_that_has_only_the_users_own_frames_is_not_searched(made, published):
    arguments = ["doctor", "--fix", "program-run", "--", "python", "-c", "import model; modle"]
    done = made(*JAX, "model", "arrays").cli(*arguments, status=1)
    assert "trying" not in done.stderr
    assert "--fix tried no other release" in done.stdout


@pytest.mark.integration
def test_a_failure_that_no_day_cures_gets_no_command(made, published):
    code = "import arrays; arrays.add(); raise SystemExit(1)"
    check = program_run(made(*JAX, "model", "arrays"), code)
    assert check["by_date"].startswith("It also fails with the releases of 2025-11-10, ")
    assert not any(one["command"] for one in check["tried"])


@pytest.mark.integration
def test_an_index_without_dates_is_reported(made, wheels):
    wheels.add("arrays", "1.0", "jax", code="def add():\n    raise ValueError('needs a name')")
    check = program_run(made(*JAX, "arrays"), "import arrays; arrays.add()")
    assert "gave no date" in check["by_date"]


@pytest.mark.integration
def test_a_package_from_a_file_is_never_replaced_by_the_package_of_that_name(made, wheels):
    wheels.add("model", "1.0", "jax", code="from jax import tree_map")
    wheels.add("model", "2.0", "jax")
    environment = made(*JAX, os.fspath(wheels.folder / "model-1.0-py3-none-any.whl"))
    done = environment.cli("doctor", "--fix", "--json", "imports", status=1)
    (check,) = json.loads(done.stdout)["checks"]
    assert "model came from a repository or a folder" in check["problems"][0]["remedy"]
    assert check["tried"]
    assert "model" not in " ".join(word for one in check["tried"] for word in one["requirements"])


@pytest.mark.integration
def test_a_required_package_goes_back_although_it_has_no_frame(made, wheels):
    wheels.add("model", "1.0", "jax", "engine", code="import engine\ndef step(): 1 / engine.SIZE")
    for version, size in {"1.0": 1, "1.1": 0}.items():
        wheels.add("engine", version, code=f"SIZE = {size}")
    wheels.publish({"engine-1.1": "2025-01-20"}, otherwise="2024-01-01")
    check = program_run(made(*JAX, "model", "engine"))
    assert check["tried"][-1]["command"].endswith(" engine==1.0")


@pytest.mark.integration
def test_no_earlier_day_is_tried_for_a_module_that_the_users_code_lacks(made, published, tmp_path):
    (tmp_path / "train.py").write_text("import flax")
    command = ["doctor", "--fix", "--json", "program-run", "--", "python", tmp_path / "train.py"]
    (check,) = json.loads(made(*JAX).cli(*command, status=1).stdout)["checks"]
    assert (check["tried"][0]["requirements"][0], check["by_date"]) == ("flax", None)


@pytest.mark.integration
def test_a_day_that_passes_only_once_is_not_named(made, wheels, tmp_path):
    fails = "raise ValueError('the shapes differ')"
    marker = str(tmp_path / "has-passed")
    once = f"if os.path.exists({marker!r}): {fails}\n    os.mkdir({marker!r})"
    for version, body in {"1.0": once, "1.1": fails}.items():
        wheels.add("arrays", version, "jax", code=f"import os\ndef add():\n    {body}\n")
    wheels.publish({"arrays-1.1": "2025-01-20"}, otherwise="2024-01-01")
    check = program_run(made(*JAX, "arrays"), "import arrays; arrays.add()")
    assert (check["by_date"], "it comes at random" in check["not_tried"]) == (None, True)
