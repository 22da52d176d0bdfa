"""`doctor --fix program-run`: the unwatched run, and the settings that may cure a program."""

from dataclasses import replace

import pytest
from support.programs import Report, written
from support.tools import run

from conda_xla_env.diagnosis.results import WARN, Observation, finding
from conda_xla_env.rehearsal.trial_verdict import why_not_cured

pytestmark = pytest.mark.integration
# The doctor's first run switches JAX's faster path off, and the unwatched run does not.
IS_UNWATCHED = "'conda_xla_probes.program.interception' not in sys.modules"


def fix(environment, program, *options, **more):
    return Report(environment, "--fix", "program-run", *options, "--", "python", program, **more)


def test_a_crash_that_the_watch_hides_is_found_and_cured(jax_env, only_jax, tmp_path):
    only_jax("0.7.1")
    code = f"\njnp.ones(2)\nif {IS_UNWATCHED} and jax.__version__ != '0.7.1': os.abort()"
    environment, program = jax_env("0.10.2"), written(tmp_path, code)
    assert Report(environment, "program-run", "--", "python", program).status("run") == ["pass"]
    report = fix(environment, program, status=1)
    assert "killed by SIGABRT" in report.text("run") and "second run" in report.text("run")
    assert report.program["exit_status"] == 134
    assert report.checks["run"]["tried"][-1]["command"].endswith(" jax==0.7.1 jaxlib==0.7.1")
    assert report.checks["run"]["cure"] is None


@pytest.mark.parametrize(("options", "runs"), [([], "xx"), (["--card=h100"], "x")])
def test_a_healthy_program_runs_again_unless_it_is_meant_for_a_card(
    jax_env, tmp_path, options, runs
):
    program = written(tmp_path, f"\njnp.ones(2)\nopen({str(tmp_path / 'runs')!r}, 'a').write('x')")
    assert fix(jax_env(), program, *options).status("run") == ["pass"]
    assert (tmp_path / "runs").read_text() == runs


def test_a_long_program_is_not_stuck_because_its_unwatched_run_reaches_the_timeout(
    jax_env, tmp_path
):
    program = written(tmp_path, "\nstep = jax.jit(lambda x: x + 1)\nwhile True: step(1.0)")
    report = fix(jax_env(), program, "--timeout=12")
    assert (report.status("run"), "had not failed after 12 s" in report.text("run")) == (
        ["pass"],
        True,
    )


@pytest.mark.parametrize(
    ("pause", "rejection"),
    [(0.03, "program-run still fails"), (1, "the program was stopped after")],
)
def test_a_slower_release_does_not_cure_a_late_failure(
    jax_env, only_jax, tmp_path, pause, rejection
):
    """With --timeout=12, a program is quiet after one second."""
    only_jax("0.7.1")
    code = f"""
        import time
        step = jax.jit(lambda x: x + 1)
        for _ in range(80): step(1.0); time.sleep({pause} * (jax.__version__ == "0.7.1"))
        os.abort()
    """
    report = fix(jax_env("0.10.2"), written(tmp_path, code), "--timeout=12", status=1)
    tried = report.checks["run"]["tried"]
    assert not any(one["command"] for one in tried)
    assert any(one["rejection"].startswith(rejection) for one in tried)


def test_an_assertion_after_many_calls_is_judged_by_the_unwatched_run(jax_env, only_jax, tmp_path):
    only_jax("0.7.1")
    code = f"""
        step = jax.jit(lambda x: x + 1)
        for _ in range(100): step(1.0)
        assert {IS_UNWATCHED} and jax.__version__ == "0.7.1"
    """
    check = fix(jax_env("0.10.2"), written(tmp_path, code), status=1).checks["run"]
    assert "Both runs failed." in check["notes"][0]
    assert check["tried"][-1]["command"].endswith(" jax==0.7.1 jaxlib==0.7.1")
    assert check["tried"][-1]["warning"].startswith("Only the unwatched run passes.")


def test_a_real_change_of_random_numbers_is_cured_by_the_earlier_default(
    jax_env, only_jax, tmp_path
):
    only_jax("0.4.35")
    code = "\nnp.testing.assert_allclose(jax.random.uniform(jax.random.key(0)), 0.41845703)"
    environment, program = jax_env("0.5.3"), written(tmp_path, code)
    check = fix(environment, program, status=1).checks["run"]
    assert "AssertionError: Not equal to tolerance" in check["summary"]
    assert check["cure"]["settings"] == {"JAX_THREEFRY_PARTITIONABLE": "false"}
    assert not environment.policy.exists()
    first, second = map(str.split, check["cure"]["command"].split(" && "))
    assert "init" in first
    environment.cli("init")
    environment.cli("set", second[-1])
    run(environment.python, program)


def test_a_known_setting_is_tried_after_a_crash_even_with_no_network(jax_env, scratch, tmp_path):
    code = "\nif 'ynn_fusion_type=' not in os.environ.get('XLA_FLAGS', ''): os.abort()"
    offline = {"UV_OFFLINE": "1", "PIP_NO_INDEX": "1"}
    report = fix(jax_env("0.10.2"), written(tmp_path, code), status=1, env=offline)
    assert report.checks["run"]["cure"]["settings"] == {
        "xla_cpu_experimental_ynn_fusion_type": "-reduce"
    }


def test_an_assertion_gets_64_bits_and_a_report_of_the_settings_that_failed(
    jax_env, scratch, tmp_path
):
    environment, offline = jax_env("0.7.2"), {"UV_OFFLINE": "1", "PIP_NO_INDEX": "1"}
    report = fix(
        environment, written(tmp_path, "\nassert jnp.ones(()) + 1e-9 > 1"), status=1, env=offline
    )
    assert report.checks["run"]["cure"]["settings"] == {"JAX_ENABLE_X64": "true"}
    report = fix(environment, written(tmp_path, "\nassert jnp.ones(()) > 1"), status=1, env=offline)
    assert "None of these settings cured it: JAX_ENABLE_X64=true" in report.text("run")


def test_what_a_cured_program_compiles_later_is_no_harm(jax_env, only_jax, tmp_path):
    only_jax("0.7.1")
    code = """
        jnp.ones(2)
        jax.device_put_replicated(1.0, jax.devices())
        for _ in range(7): jax.jit(lambda x: x + 1)(1.0)
    """
    command = ["--fix", "program-compiles", "--", "python", written(tmp_path, code)]
    cured = Report(jax_env("0.10.2"), *command, status=1).checks["run"]["tried"][-1]
    assert cured["command"].endswith(" jax==0.7.1 jaxlib==0.7.1")
    assert cured["warning"].startswith("program-compiles then reports: ")


def test_a_program_that_stays_stuck_is_not_cured_by_its_old_warning():
    late = finding(WARN, "a setting comes too late")
    stuck = Observation(WARN, "stopped at the --timeout", [late], is_stuck=True)
    assert why_not_cured("program-run", stuck, stuck).startswith("program-run still warns")
    assert why_not_cured("program-run", stuck, replace(stuck, is_stuck=False)) == ""


def test_a_long_program_whose_callback_waits_for_jax_only_when_unwatched_is_stuck(
    jax_env, tmp_path
):
    code = f"""
        def report(x):
            if {IS_UNWATCHED}:
                jax.lax.while_loop(lambda x: x < 2, jnp.sin, x).block_until_ready()
        step = jax.jit(lambda x: jax.debug.callback(report, x))
        while True: step(1.0)
    """
    report = fix(jax_env(), written(tmp_path, code), "--timeout=12")
    assert (report.status("run"), "a callback was" in report.text("run")) == (["warn"], True)


def test_the_library_that_computed_a_wrong_number_is_tried_before_jax(jax_env, wheels, tmp_path):
    environment = jax_env()
    environment.add_library("sums", "import jax\ndef total(x): return jax.numpy.sum(x[1:])")
    program = written(tmp_path, "\nimport sums\nassert sums.total(np.ones(3)) == 3")
    tried = fix(environment, program, status=1).checks["run"]["tried"]
    assert [one["requirements"][0] for one in tried[:2]] == ["sums>1.0", "sums<1.0"]


@pytest.mark.parametrize(
    ("second_run", "said"),
    [("sys.exit()", "no trial could show a cure"), ("sys.exit('it exists')", "in another way")],
)
def test_a_program_that_keeps_state_gets_no_false_cure(
    jax_env, only_jax, tmp_path, second_run, said
):
    only_jax("0.7.1")
    code = f"""
        if os.path.exists(marker := {str(tmp_path / "output")!r}): {second_run}
        os.mkdir(marker)
        assert jnp.ones(1)[0] == 2
    """
    check = fix(jax_env("0.10.2"), written(tmp_path, code), status=1).checks["run"]
    assert said in f"{check['not_tried']} {check['notes']}"
    assert (check["cure"], any(one["command"] for one in check["tried"])) == (None, False)


def test_each_run_reads_the_whole_input_file_and_a_trial_beats_the_shells_value(
    jax_env, scratch, tmp_path
):
    code = "\nassert sys.stdin.read() == 'rows'\nassert jnp.ones(1).dtype == 'float64'"
    (rows := tmp_path / "rows.txt").write_text("rows")
    environ = {"UV_OFFLINE": "1", "PIP_NO_INDEX": "1", "JAX_ENABLE_X64": "0"}
    with rows.open() as stdin:
        report = fix(jax_env(), written(tmp_path, code), status=1, env=environ, stdin=stdin)
    assert report.checks["run"]["cure"]["settings"] == {"JAX_ENABLE_X64": "true"}
    assert "remove your shell's own JAX_ENABLE_X64" in report.checks["run"]["advice"]


def test_a_run_in_the_copy_that_skips_the_work_is_doubted(jax_env, only_jax, tmp_path):
    only_jax("0.7.1")
    code = f"""
        step = jax.jit(lambda x: x + 1)
        for _ in range(1 if os.path.exists(marker := {str(tmp_path / "output")!r}) else 9): step(1.0)
        open(marker, "w")
    """
    command = ["--with=jax==0.7.1", "program-run", "--", "python", written(tmp_path, code)]
    (problem,) = jax_env("0.10.2").json("doctor", *command)["checks"][-1]["problems"]
    assert "1 call of jitted functions in place of 9" in problem["remedy"]


@pytest.mark.parametrize("variables", [{}, {"UV_OFFLINE": "1", "UV_NO_CACHE": "1"}])
def test_a_run_that_passes_by_chance_is_no_cure(jax_env, only_jax, tmp_path, variables):
    """The third and the fourth run pass. With no network, those are the runs of a setting."""
    only_jax("0.7.1")
    code = f"""
        with open(runs := {str(tmp_path / "runs")!r}, "a") as file: file.write("x")
        assert jnp.ones(1)[0] and os.path.getsize(runs) in (3, 4)
    """
    report = fix(jax_env("0.10.2"), written(tmp_path, code), status=1, env=variables)
    check = report.checks["run"]
    assert "it comes at random" in check["not_tried"]
    assert (check["cure"], any(one["command"] for one in check["tried"])) == (None, False)
    assert any("passed once" in one["rejection"] for one in check["tried"]) == (not variables)
    assert (tmp_path / "runs").read_text() == "xxxxx"
