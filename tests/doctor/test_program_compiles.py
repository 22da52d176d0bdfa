"""What a program compiles again and again, and what becomes of its compilation cache."""

import re

import pytest
from support.programs import PROGRAMS, Report, marked_line, run_the_remedy, written
from support.tools import NEWEST, OLDEST, run

STEP = "\njax.jit(lambda x: x * 2 + 1)(np.ones(3, 'f'))"
KEEP_ALL = {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}


def compiles(environment, program, *options, **more):
    return Report(environment, "program-compiles", *options, "--", "python", program, **more)


def only_problem(report):
    (problem,) = report.checks["compiles"]["problems"]
    return problem


def entries(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("*")}


@pytest.mark.parametrize("release", [OLDEST, NEWEST])
def test_each_cause_is_named_at_its_line_with_its_remedy(jax_env, release):
    report = compiles(jax_env(release), PROGRAMS / "recompiling.py", "--card=t4:8")
    expected = {
        "shape": ("shape of batch['words'] ((4, 1), then (4, 2)", "Pad"),
        "type": ("type of weights (float16, then float32", "Convert"),
        "weak type": ("weak type of parts[1]", "jnp.float32"),
        "static value": ("static argument factor (0.5, then 1.0", "as an array"),
        "static text": ("static argument label", "as an array"),
        "static object": ("factor, which is a new object", "__hash__"),
        "structure": ("tree structure of parts", "Keep the keys"),
        "sharding": ("sharding of parts (device 0, then device 1", "device_put"),
        "lambda": ("new function object", "outside the loop"),
        "scan": ("new function object", "lax.scan"),
        "while": ("new function object", "while_loop"),
        "operations": ("(neg) were compiled 21 times", "NumPy"),
    }
    problems = {one["origin"]: one for one in report.checks["compiles"]["problems"]}
    assert (report.status("run", "compiles"), len(problems)) == (["pass", "warn"], len(expected))
    for mark, (cause, remedy) in expected.items():
        problem = problems[marked_line("recompiling.py", mark)]
        assert (cause in problem["case"], remedy in problem["remedy"]) == (True, True), problem
        assert re.search(r"compiled (7|21) times in \d+\.\d s", problem["case"])
    assert "private" not in str(report.checks)


def test_a_last_batch_an_evaluation_padding_and_layers_of_many_sizes_are_no_fault(jax_env):
    report = compiles(jax_env("libraries"), PROGRAMS / "healthy.py")
    assert report.status("run", "compiles") == ["pass", "pass"]
    assert re.search(
        r"train_step .* 2 times .* shape of batch \(\(32, 3\)", report.text("compiles")
    )


def test_a_program_that_compiles_for_ever_is_stopped_before_the_timeout(jax_env, tmp_path):
    program = written(tmp_path, "\nwhile True: jax.jit(lambda x: x + 1)(1.0)")
    report = Report(jax_env(), "--timeout=24", "--", "python", program)
    assert (report.status("run", "compiles"), report.origins("compiles")) == (
        ["warn", "warn"],
        [f"{program}:2"],
    )
    assert "stopped because it kept compiling" in report.text("run")


def test_the_printed_command_fills_an_empty_cache_and_the_doctor_leaves_it_alone(jax_env, tmp_path):
    environment, cache, program = jax_env(NEWEST), tmp_path / "cache", written(tmp_path, STEP)
    # A busy machine must not make the compilation slow enough to be kept.
    environment.write(
        f"jax: {{compilation_cache_dir: {cache}, persistent_cache_min_compile_time_secs: 60}}"
    )
    report = compiles(environment, program)
    problem = only_problem(report)
    assert "keeps only what takes 60 s or more" in problem["case"]
    assert ("a GPU compiles" in report.text("compiles"), entries(cache)) == (True, {})

    run_the_remedy(problem)
    run(environment.python, program)
    filled = entries(cache)
    assert filled

    written(tmp_path, STEP + "\njax.jit(lambda x: x - 3)(1.0)")
    report = compiles(environment, program)
    assert (report.status("compiles"), entries(cache)) == (["pass"], filled)
    assert f"would read 1 from the cache in {cache}, and would write 1" in report.text("compiles")
    assert "but under other keys" in report.text("compiles")


@pytest.mark.parametrize(
    ("release", "code", "variables", "cause", "remedy"),
    [
        (OLDEST, "jax.jit(lambda: jax.debug.print('x'))()", {}, "host callback", "debug.print"),
        (NEWEST, STEP, {"JAX_ENABLE_COMPILATION_CACHE": "0"}, "switched off", "`export JAX_ENA"),
        (NEWEST, STEP, {"JAX_COMPILATION_CACHE_DIR": "/dev/null/x"}, "cannot be created", "export"),
        (NEWEST, STEP, {"JAX_COMPILATION_CACHE_MAX_SIZE": "99"}, "package filelock", "install"),
        (
            NEWEST,
            "jax.config.update('jax_persistent_cache_min_entry_size_bytes', 10**9)" + STEP,
            {},
            "entries of 1,000,000,000 bytes",
            "to -1 at program.py:2",
        ),
        (
            OLDEST,
            "jnp.ones(2)\njax.config.update('jax_compilation_cache_dir', 'late')" + STEP,
            {"JAX_COMPILATION_CACHE_DIR": ""},
            "chose to have no cache",
            "Move program.py:3 above program.py:2",
        ),
        (
            NEWEST,
            "os.environ['JAX_COMPILATION_CACHE_DIR'] = 'late'" + STEP,
            {"JAX_COMPILATION_CACHE_DIR": ""},
            "after JAX was imported",
            "ove program.py:2 above program.py:1",
        ),
    ],
)
def test_why_a_cache_is_not_written(jax_env, tmp_path, release, code, variables, cause, remedy):
    variables = KEEP_ALL | {"JAX_COMPILATION_CACHE_DIR": "cache"} | variables
    program = written(tmp_path, "\n" + code)
    problem = only_problem(compiles(jax_env(release), program, env=variables, cwd=tmp_path))
    assert (cause in problem["case"], remedy in problem["remedy"]) == (True, True), problem


def test_a_key_that_changes_from_run_to_run_is_found_by_the_second_run(jax_env, tmp_path):
    environment = jax_env()
    code = "\njax.jit(lambda x: x * np.random.rand(3))(np.ones(3))" + STEP
    variables = KEEP_ALL | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache")}
    program = written(tmp_path, code)
    first, second = (compiles(environment, program, env=variables) for _ in range(2))
    assert (first.status("compiles"), second.origins("compiles")) == (["pass"], [f"{program}:2"])
    assert "program.py:2 differs from the doctor's last run" in only_problem(second)["case"]


def test_a_process_that_is_not_watched_writes_no_entry_either(jax_env, tmp_path):
    variables = KEEP_ALL | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache")}
    command = ["python", "-I", written(tmp_path, STEP)]
    report = Report(jax_env(), "program-compiles", "--", *command, env=variables)
    assert (report.status("compiles"), entries(tmp_path / "cache")) == (["skip"], {})


def test_the_line_of_a_library_that_compiles_again_and_again_is_given(jax_env, tmp_path):
    environment = jax_env()
    code = "import jax\ndef update(x):\n    return jax.lax.cond(True, lambda y: y + 1, abs, x)\n"
    environment.add_library("optimizer", code)
    program = written(tmp_path, "\nimport optimizer\nfor _ in range(25): optimizer.update(1.0)")
    assert (
        "in a library, at optimizer.py:3" in only_problem(compiles(environment, program))["remedy"]
    )


def test_the_line_that_clears_the_caches_is_named(jax_env, tmp_path):
    code = "\nstep = jax.jit(lambda x: x + 1)\nfor _ in range(8):\n    step(1.0)\n    jax.clear_caches()"
    problem = only_problem(compiles(jax_env(), written(tmp_path, code)))
    assert "program.py:5 calls jax.clear_caches()" in problem["case"]


@pytest.mark.parametrize(("step", "is_noted"), [("jnp.sin", True), ("jax.jit(lambda x: jnp.sin(x))", False)])  # fmt: skip
def test_a_long_loop_outside_jit_gets_a_note(jax_env, tmp_path, step, is_noted):
    code = f"\nstep, x = {step}, jnp.ones(3)\nfor _ in range(1200): x = step(x)"
    report = compiles(jax_env(), written(tmp_path, code))
    assert report.status("compiles") == ["pass"]
    assert ("A loop ran 1,200 single operations" in report.text("compiles")) == is_noted
