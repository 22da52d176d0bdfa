"""How the doctor runs, watches and stops a user's program. None of this needs a CUDA plugin."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.processes import free_port, is_running, pid_in, started, wait_until
from support.programs import Report, written
from support.tools import NEWEST, OLDEST, tool

STEP = """
    step = jax.jit(lambda x, i: x.at[i].add(1))
    for _ in range(5):
        step(np.ones(4, "f"), np.arange(2))
"""
ENDLESS = """
    import atexit, signal
    atexit.register(lambda: open("exit-handler", "w"))
    signal.signal(signal.SIGTERM, lambda *_: (open("signal-handler", "w"), sys.exit()))
    step = jax.jit(lambda x: x + 1)
    while True:
        step(np.ones(4))
"""


def run_of(environment, *command, options=(), **more):
    return Report(environment, "program-run", *options, "--", *command, **more)


@pytest.mark.parametrize(
    "command",
    [
        "python -m program",
        "python -c 'import subprocess, sys; subprocess.run([sys.executable, \"program.py\"])'",
        'python -c \'import multiprocessing as m, runpy; p = m.get_context("spawn").Process(target=runpy.run_path, args=[__import__("os").path.abspath("program.py")]); p.start(); p.join()\'',
        "$UV run --no-project --active python program.py",
        "PYTHONPATH=$PYTHONPATH:$OURS python -m pytest -q -p no:cacheprovider -p no:hypothesispytest test_it.py",
        "export PYTHONPATH=.; python program.py",  # then only the hook of `init` gets us in
    ],
)
def test_the_program_is_followed(jax_env, tmp_path, command):
    environment = jax_env(NEWEST)
    if command.startswith("export"):
        environment.cli("init")
    program = written(tmp_path, STEP)
    (tmp_path / "test_it.py").write_text("def test_it():\n    import program\n")
    variables = {"UV": tool("uv"), "OURS": os.path.dirname(pytest.__path__[0])}
    report = run_of(environment, "sh", "-c", command, cwd=tmp_path, env=variables)
    assert report.program["exit_status"] == 0
    assert [(c["origin"], c["calls"]) for c in report.program["computations"]] == [
        (f"{program}:4", 5)
    ]


@pytest.mark.parametrize("release", [OLDEST, NEWEST])
def test_the_program_keeps_its_input_arguments_guards_and_sitecustomize(jax_env, tmp_path, release):
    environment = jax_env(release)
    environment.write("""
        gc_guard: fatal
        jax: {transfer_guard: disallow, debug_nans: true}
        rules: [{when: {compute_capability: "7.5"}, env: {NCCL_CARD: t4}}]
        profiles: {gpu: {jax: {platforms: cuda}}}
    """)
    (tmp_path / "sitecustomize.py").write_text("is_mine = True")
    program = written(
        tmp_path,
        """
        import gc, sitecustomize
        assert (input(), sys.argv[1:], sitecustomize.is_mine) == ("typed", ["--json", "a b"], True)
        assert (jax.device_count(), os.environ["NCCL_CARD"], os.environ.get("XLA_FLAGS")) == (4, "t4", None)
        x, i = jax.device_put((np.ones(4, "f"), np.arange(2)))
        x = jax.jit(jnp.sqrt)(x)
        with jax.debug_nans(False): y = jax.jit(lambda x, i: x.at[i].add(1), donate_argnums=0)(x, i)
        assert x.is_deleted()
        gc.collect()  # JAX's own report of a NaN makes a cycle, so the guard is tried before that
        gc.disable()
        for guarded, error in ((lambda: y + np.ones(4, "f"), Exception), (lambda: jax.jit(lambda y: jnp.log(-y))(y), FloatingPointError)):
            try: guarded()
            except error: print("guarded", flush=True)
        os._exit(0)
    """,
    )
    options = ["--card=t4:4", "--profile=gpu"]
    more = {"input": "typed\n", "env": {"PYTHONPATH": str(tmp_path)}}
    report = run_of(environment, "python", program, "--json", "a b", options=options, **more)
    assert (report.status("run"), report.stderr.count("guarded\n")) == (["pass"], 2)


def test_a_program_that_compiles_nothing_new_is_stopped_and_may_clean_up(jax_env, tmp_path):
    written(tmp_path, ENDLESS)
    command = ["sh", "-c", "python program.py; touch next-step"]
    report = run_of(jax_env(), *command, options=["--timeout=24"], cwd=tmp_path)
    assert (report.status("run"), report.program["exit_status"]) == (["pass"], None)
    assert "stopped once nothing new was compiled for 2 s" in report.text("run")
    assert "was not examined" in report.text("run")
    assert [(tmp_path / n).exists() for n in ("signal-handler", "exit-handler", "next-step")] == [
        True,
        True,
        False,
    ]


def test_a_loop_of_single_operations_is_not_taken_for_the_training_loop(jax_env, tmp_path):
    program = written(
        tmp_path,
        """
        prepare = lambda: jnp.where(jnp.ones(4) > 0, 1.0, 2.0).sum()
        prepare()
        end = time.monotonic() + 3
        while time.monotonic() < end: prepare()
        jax.jit(lambda x: x * x + 1)(2.0)
    """,
    )
    report = run_of(jax_env(), "python", program, options=["--timeout=24"])
    assert report.program["exit_status"] == 0


def test_compile_only_warns_first_gives_zeros_and_runs_no_handler(jax_env, tmp_path):
    written(
        tmp_path,
        """
        big, key = jax.jit(lambda key: (jnp.ones((2**16, 2**20)), jax.random.split(key)[0]))(jax.random.key(0))
        print("got", big[5, 5], jax.random.normal(key).shape, jnp.ones(2).sum(), flush=True)"""
        + ENDLESS.replace("\n    ", "\n        "),
    )
    options = ["program-results", "--compile-only", "--timeout=24"]
    report = run_of(jax_env(NEWEST), "python", "program.py", options=options, cwd=tmp_path)
    assert (
        0
        <= report.stderr.index("whatever it writes is worthless")
        < report.stderr.index("got 0.0 () 2.0")
    )
    assert report.status("run", "results") == ["pass", "skip"]
    assert not [*tmp_path.glob("*-handler")]


def test_a_large_value_that_the_cpus_compiler_does_not_count_still_stops_the_program(
    jax_env, tmp_path
):
    program = written(
        tmp_path,
        """
        jax.jit(lambda x: jax.nn.softmax(x @ x.T).sum())(np.ones((2**20, 2), "f")).block_until_ready()
    """,
    )
    report = run_of(jax_env(), "python", program)
    assert (report.status("run"), "GiB on this host" in report.text("run")) == (["warn"], True)


def test_a_computation_that_outlasts_the_timeout_has_been_saved(jax_env, tmp_path):
    program = written(
        tmp_path,
        """
        def endless(x):
            return jax.lax.while_loop(lambda x: x[0] < 2, jnp.sin, x)
        jax.jit(endless)(np.ones(4)).block_until_ready()
    """,
    )
    report = run_of(jax_env(), "python", program, options=["--timeout=12"])
    assert (report.status("run"), report.computation("endless")["calls"]) == (["warn"], 1)
    assert "stopped at the --timeout of 12 s" in report.text("run")
    assert f"own code is {program}:4. It was running a computation" in report.text("run")
    assert "--fix" in report.checks["run"]["not_tried"]


@pytest.mark.parametrize("release", [OLDEST, "0.10.2"])
def test_a_callback_that_is_still_running_does_not_hang_the_watched_program(
    jax_env, tmp_path, release
):
    program = written(
        tmp_path,
        """
        @jax.jit
        def step(x):
            x = jnp.tanh(x @ x)
            jax.debug.callback(lambda total: time.sleep(0.3), x.sum())
            return x + 1
        x = jnp.ones((1000, 1000))
        for _ in range(3):
            x = step(x) + 1
    """,
    )
    assert run_of(jax_env(release), "python", program).program["exit_status"] == 0


def test_a_callback_that_waits_for_jax_is_named(jax_env, tmp_path):
    program = written(
        tmp_path,
        """
        def report(x):
            jax.lax.while_loop(lambda x: x < 2, jnp.sin, x).block_until_ready()
        jax.jit(lambda x: jax.debug.callback(report, x))(1.0)
        jax.effects_barrier()
    """,
    )
    report = run_of(jax_env(), "python", program, options=["--timeout=16"])
    assert f"own code is {program}:3." in report.text("run").partition("a callback was")[2]
    assert "numpy.asarray" in report.checks["run"]["advice"]


def test_a_callback_that_waits_in_a_jitted_call_with_no_frames_is_named(jax_env, tmp_path):
    program = written(
        tmp_path,
        """
        def report(x):
            time.sleep(60)  # like a call on JAX's faster path, this has no frame of Python
        jax.jit(lambda x: jax.debug.callback(report, x))(1.0)
        jax.effects_barrier()
    """,
    )
    report = run_of(jax_env(), "python", program, options=["--timeout=16"])
    assert f"a callback was in your own code, at {program}:3" in report.text("run")
    assert report.checks["run"]["advice"].startswith("See whether that line calls a jitted")


def test_a_program_that_waits_in_its_own_code_gets_its_line_and_no_trial(jax_env, tmp_path):
    (tmp_path / "wait.py").write_text("import time\ntime.sleep(60)\n")
    report = run_of(jax_env(), "python", tmp_path / "wait.py", options=["--timeout=2"])
    assert f"A process was in your own code, at {tmp_path}/wait.py:2." in report.text("run")
    assert (report.status("run"), report.checks["run"]["not_tried"]) == (["warn"], None)


def test_a_failure_gives_its_causes_and_the_want_of_a_card_is_not_blamed(jax_env, tmp_path):
    environment = jax_env(NEWEST)
    report = run_of(
        environment, "python", written(tmp_path, "\njnp.ones(2); jax.tree_map"), status=1
    )
    assert report.program["exit_status"] == 1
    assert "exited with status 1: AttributeError" in report.text("run")
    assert [cause["id"] for cause in report.checks["run"]["causes"]] == ["jax-api"]
    program = written(
        tmp_path, "\njnp.ones(2); assert jax.default_backend() != 'cpu', 'I need a GPU'"
    )
    printed = environment.cli(
        "doctor", "program-run", "--", "sh", "-c", f"python {program} 2>&1 | tail -n 1 >&2; exit 1"
    ).stdout
    assert "WARN  program-run" in printed


def test_no_computation_or_no_plugin_is_a_skip_that_says_why(jax_env, tmp_path):
    environment, checks = jax_env(), ("memory", "results", "determinism")
    report = Report(environment, "--", "python", "-I", written(tmp_path, STEP))
    assert report.status("run", *checks) == ["skip"] * 4
    assert "Python must not run with -I" in report.text("run")
    report = Report(environment, "--", "python", tmp_path / "program.py")
    assert report.status("flags", "run", *checks) == ["pass", "pass", "skip", "skip", "skip"]
    assert "there is no CUDA plugin" in report.text("memory")
    assert not {"backend", "imports", "repeats"} & set(report.checks)


def test_a_release_that_lacks_a_private_function_is_a_skip_and_the_program_runs(jax_env, tmp_path):
    environment = jax_env()
    # The name is missing while the doctor looks for it, and JAX gets it back before it computes.
    code = "import jax._src.pjit as p; p.kept = vars(p).pop('_get_fastpath_data', None) or p.kept"
    (environment.site_packages / "older.pth").write_text(code)
    restore = "p = jax._src.pjit; p._get_fastpath_data = p.kept"
    program = written(tmp_path, f"\n{restore}; print('sum', jnp.ones(3).sum())")
    report = run_of(environment, "python", program)
    assert (report.status("run"), "sum 3.0" in report.stderr) == (["skip"], True)
    assert "_get_fastpath_data" in report.text("run")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_saved_arguments_are_private_and_are_removed_however_the_doctor_ends(
    jax_env, tmp_path, number
):
    (scratch := tmp_path / "tmp").mkdir()
    program = written(
        tmp_path,
        STEP
        + f"    print(os.getpid(), file=open('{tmp_path}/pid', 'w'), flush=True); time.sleep(600)",
    )
    command = [
        sys.executable,
        "-m",
        "conda_xla_env",
        "doctor",
        "-p",
        jax_env(),
        "--",
        "python",
        program,
    ]
    with started(
        command, env=os.environ | {"TMPDIR": str(scratch)}, stderr=subprocess.DEVNULL
    ) as doctor:
        pid = pid_in(tmp_path / "pid")
        saved = [*scratch.glob("*/*.arguments")]
        assert len(saved) == 4
        assert {path.stat().st_mode & 0o77 for path in (*saved, saved[0].parent)} == {0}
        doctor.send_signal(number)
        assert doctor.wait(60) == (-number if number == signal.SIGKILL else 130)
    wait_until(lambda: not is_running(pid) and not [*scratch.iterdir()])


def test_arguments_past_the_cap_are_not_saved(jax_env, tmp_path):
    program = written(
        tmp_path,
        """
        jax.jit(lambda x, i: x.at[i].add(1))(np.zeros(2**26 + 1, "f"), np.arange(2))
        print([name for name in os.listdir(os.environ["CONDA_XLA_CAPTURE"]) if "arguments" in name])
    """,
    )
    assert run_of(jax_env(), "python", program).stderr.endswith("[]\n")


@pytest.mark.parametrize(
    ("third_line", "words"),
    [
        ("step(np.random.default_rng(0).random(4))", "2 calls had the same inputs and results"),
        ("step(np.random.rand(4))", "different inputs in two runs\nThe cause is on the host"),
        ("jax.jit(lambda x: x * np.random.rand(4))(np.ones(4))", "different inputs"),
        # A CPU repeats itself, so a callback stands for a kernel that does not.
        (
            "jax.jit(lambda x: jax.pure_callback(lambda x: np.random.rand(4).astype('f'), x, x))(np.ones(4, 'f'))",
            "different results for equal inputs",
        ),
    ],
)
def test_repeats_names_the_first_call_that_differs(jax_env, tmp_path, third_line, words):
    program = written(
        tmp_path, f"\nstep = jax.jit(lambda x: x + 1); step(np.ones(4))\n{third_line}"
    )
    differs = "different" in words
    report = Report(jax_env(), "program-repeats", "--", "python", program, status=int(differs))
    assert (list(report.checks), words in report.text("repeats")) == (["repeats"], True)
    assert report.origins("repeats") == ([f"{program}:3"] if differs else [])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["program-memory"], "needs your program"),
        (["--compile-only"], "needs your program"),
        (["--static", "--", "true"], "does not go with a program"),
        (["program-repeats", "--compile-only", "--", "true"], "needs real results"),
        (["--card=h100:0", "--", "true"], "from 1 to 256"),
        (["--card=h100:many", "--", "true"], "as in h100:8"),
        (["--", "no-such-program"], "there is no program"),
    ],
)
def test_wrong_usage(env, arguments, words):
    assert words in env.cli("doctor", *arguments, status=2).stderr


def test_names_of_checks_may_still_follow_two_dashes(env):
    assert list(Report(env, "--", "policy").checks) == ["policy"]


def test_a_timeout_after_a_fork_names_the_fork(jax_env, tmp_path):
    code = """
        import os, time
        jnp.ones(2).block_until_ready()
        os.fork() or os._exit(0)
        time.sleep(600)
    """
    program = ["--timeout=12", "--", "python", written(tmp_path, code)]
    (check,) = jax_env().json("doctor", "program-run", *program)["checks"]
    assert [cause["id"] for cause in check["causes"]] == ["fork"]


def test_a_fork_that_is_stuck_in_jax_is_seen_with_no_warning_in_the_log(jax_env, tmp_path):
    code = """
        import os, warnings
        warnings.simplefilter("ignore")
        jnp.ones(2).block_until_ready()
        os.wait() if os.fork() else jax.jit(lambda x: x @ x)(np.ones((999, 999))).block_until_ready()
    """
    program = ["--timeout=12", "--", "python", written(tmp_path, code)]
    (check,) = jax_env().json("doctor", "program-run", *program)["checks"]
    assert [(one["id"], one["applies_here"]) for one in check["causes"]] == [
        ("forked-worker", True)
    ]
    assert check["not_tried"] is None


def test_mixed_widths_come_with_the_line_that_switched_64_bits_on(jax_env, tmp_path):
    code = """
        start = jnp.ones(3)
        jax.config.update("jax_enable_x64", True)
        jax.lax.scan(lambda total, x: (total + x, x), start, np.ones(3))
    """
    program = ["--", "python", written(tmp_path, code)]
    (check,) = jax_env().json("doctor", "program-run", *program, status=1)["checks"]
    assert ([cause["id"] for cause in check["causes"]], check["advice"]) == (["mixed-widths"], "")
    assert check["notes"][0].endswith("program.py:3 sets jax_enable_x64 to true.")
    assert "but they differ: The input carry" in check["summary"]


def test_the_word_unpinned_host_in_an_error_is_no_need_of_a_card(jax_env, tmp_path):
    code = "\nraise ValueError('memory_kind=unpinned_host\\nException encountered: more')"
    report = run_of(jax_env(), "python", written(tmp_path, code), status=1)
    assert report.checks["run"]["summary"].endswith("ValueError: memory_kind=unpinned_host")


def test_a_program_that_only_starts_jax_gets_no_hint_about_pythonpath(jax_env, tmp_path):
    check = run_of(jax_env(), "python", written(tmp_path, "\njax.devices()")).checks["run"]
    assert (check["status"], check["notes"]) == ("skip", [])


@pytest.mark.parametrize("indent", ["def test_it(): ", ""], ids=["in a test", "at collection"])
def test_the_failure_of_a_test_is_diagnosed_although_pytest_prints_it_on_stdout(
    jax_env, tmp_path, indent
):
    (borrowed := tmp_path / "borrowed").mkdir()
    for name in ("pytest", "_pytest", "py.py", "pluggy", "iniconfig", "packaging", "pygments"):
        (borrowed / name).symlink_to(Path(pytest.__file__).parents[1] / name)
    (suite := tmp_path / "test_suite.py").write_text(
        "import jax, pytest\n@pytest.mark.xfail\ndef test_known(): 1 / 0\n"
        f"{indent}jax.tree_map(abs, 1)\n"
    )
    command = ["program-run", "--", "python", "-m", "pytest", "-q", "-pno:cacheprovider", suite]
    (check,) = jax_env("0.10.2").json(
        "doctor", *command, status=1, env={"PYTHONPATH": str(borrowed)}
    )["checks"]
    (cause,) = check["causes"]
    assert "AttributeError" in check["summary"]
    assert (cause["id"], "test_suite.py:4 uses jax.tree_map" in cause["here"][0]) == (
        "jax-api",
        True,
    )


@pytest.mark.parametrize(("platforms", "is_said"), [("cuda", True), ("cuda,cpu", False)])
def test_a_pass_says_that_a_plain_run_needs_the_missing_gpu(jax_env, tmp_path, platforms, is_said):
    command = ["program-run", "--", "python", written(tmp_path, "\njnp.ones(2)")]
    (check,) = jax_env().json("doctor", *command, env={"JAX_PLATFORMS": platforms})["checks"]
    assert ("needs JAX_PLATFORMS=cpu here" in " ".join(check["notes"])) == is_said


def test_a_warning_of_jaxs_start_is_no_cause_of_an_error_in_the_users_code(jax_env, tmp_path):
    code = "import sys; print('No GPU/TPU found', file=sys.stderr); {}.unfreeze()"
    (tmp_path / "train.py").write_text(code)
    program = ["--", "python", tmp_path / "train.py"]
    (check,) = jax_env().json("doctor", "program-run", *program, status=1)["checks"]
    assert check["causes"] == []
    assert "It is raised in your own code" in check["advice"]


@pytest.mark.parametrize("calls", [1, 2])
def test_a_pass_says_that_repeated_calls_took_another_path(jax_env, tmp_path, calls):
    program = written(tmp_path, STEP.replace("range(5)", f"range({calls})"))
    notes = run_of(jax_env(), "python", program).checks["run"]["notes"]
    assert ["repeated calls" in note for note in notes] == [True] * (calls - 1)


def test_a_crash_after_a_line_about_a_gpu_is_a_failure(jax_env, tmp_path):
    code = "\nprint('No GPU found, so this runs on the CPU', file=sys.stderr)\nos.abort()"
    report = run_of(jax_env(), "python", written(tmp_path, code), status=1)
    assert report.status("run") == ["fail"]


def test_a_crash_names_the_flags_that_the_program_has_set_itself(jax_env, tmp_path):
    code = "\nos.environ['XLA_FLAGS'] += ' --xla_cpu_ftz=false'\njnp.ones(2)\nos.abort()"
    given = {"XLA_FLAGS": "--xla_cpu_enable_fast_math=false"}
    report = run_of(jax_env(), "python", written(tmp_path, code), status=1, env=given)
    assert "The program itself sets --xla_cpu_ftz=false. " in report.text("run")


def test_a_call_that_jax_refuses_as_too_late_gets_the_import_that_came_first(jax_env, tmp_path):
    environment = jax_env()
    environment.add_library("eager", "import jax\njax.devices()")
    program = written(tmp_path, "\nimport eager\njax.config.update('jax_num_cpu_devices', 4)")
    report = run_of(environment, "python", program, status=1)
    assert "Before that call, the import of eager at " in report.text("run")


@pytest.mark.parametrize(
    ("before", "after", "status", "place"),
    [
        ("", "sys.modules[f'{ours}.capture']._measure_once = None", "warn", "large at "),
        ("", "sys.modules[f'{ours}.zeros'].zero_results = None", "warn", "large at "),
        ("sys.modules[f'{ours}.capture'] = None", "", "skip", "it could compute"),
    ],
)
def test_compile_only_stops_a_program_that_it_cannot_give_zeros(
    jax_env, tmp_path, before, after, status, place
):
    """The broken parts stand for a release of JAX whose private names differ."""
    lines = ["import sys", "ours = 'conda_xla_probes.program'", before, "import jax", after]
    lines += ["def large(): return jax.numpy.ones((8000, 8000))", "jax.jit(large)()"]
    (tmp_path / "job.py").write_text("\n".join([*lines, "open('ran', 'w')"]))
    report = run_of(jax_env(), "python", "job.py", options=["--compile-only"], cwd=tmp_path)
    assert (report.status("run"), (tmp_path / "ran").exists()) == ([status], False)
    assert f"stopped before {place}" in report.text("run")


@pytest.mark.parametrize("release", [OLDEST, NEWEST])
def test_compile_only_gives_results_that_are_no_arrays(jax_env, tmp_path, release):
    code = """
        weights = {"w": jnp.ones((5000, 5000)), "step": jnp.int32(2)}
        jax.jit(jax.grad(lambda p: (p["w"] * p["step"]).sum(), allow_int=True))(weights)
        result, token = jax.jit(lambda x: (x + 1, jax.lax.create_token()))(weights["w"])
        jax.jit(lambda x, token: (x + 1, token))(result, token)
    """
    report = run_of(jax_env(release), "python", written(tmp_path, code), options=["--compile-only"])
    assert (report.status("run"), "4 calls got zeros" in report.text("run")) == (["pass"], True)


@pytest.mark.parametrize("release", ["0.5.3", NEWEST])
def test_processes_that_join_each_other_see_all_cards(jax_env, tmp_path, release):
    written(
        tmp_path,
        f"""
        address = "127.0.0.1:{free_port()}"
        jax.distributed.initialize(address, 2, int(sys.argv[1]), [0], coordinator_bind_address=address)
        counts = jax.device_count(), jax.local_device_count(), len(jax.devices("cpu"))
        open(sys.argv[1], "w").write(repr(counts))
        jnp.ones(2)
    """,
    )
    command = "python program.py 1 & python program.py 0 && wait $!"
    report = run_of(jax_env(release), "sh", "-c", command, options=["--card=t4:3"], cwd=tmp_path)
    assert report.status("run") == ["pass"]
    assert [(tmp_path / rank).read_text() for rank in "01"] == ["(6, 3, 2)"] * 2


@pytest.mark.parametrize(
    ("call", "is_ours"), [("jax.device_count(1, 2)", True), ("os.putenv('A=', '')", False)]
)
def test_a_traceback_that_ends_in_the_watching_code_is_said_to(jax_env, tmp_path, call, is_ours):
    program = written(tmp_path, f"\n{call}")
    report = run_of(jax_env(NEWEST), "python", program, status=1)
    assert ("ends in the doctor's own code" in report.text("run")) == is_ours


@pytest.mark.parametrize("release", [OLDEST, NEWEST])
def test_with_no_card_to_judge_for_the_program_keeps_its_cpu_devices(jax_env, tmp_path, release):
    code = """
        os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=4"
        assert jax.devices() == jax.devices("cpu") and jax.device_count() == 4
        jax.pmap(lambda x: x + 1)(np.ones(4))
    """
    command = jax_env(release), "python", written(tmp_path, code)
    assert run_of(*command).status("run") == ["pass"]
    report = run_of(*command, options=["--card=t4"], status=1)
    assert "gave the program 1 card. With `--card t4:4` it gets 4." in report.text("run")


@pytest.mark.parametrize("release", [OLDEST, "0.7.2", NEWEST])
def test_the_hosts_device_and_the_path_through_python_break_no_program(jax_env, tmp_path, release):
    environment = jax_env(release)
    lookup = "import jax\ndef find(one): return [d for d in jax.devices(backend=one.platform) if d.id == one.id]"
    environment.add_library("keras", lookup)
    code = """
        import keras
        from jax.experimental.serialize_executable import deserialize_and_load, serialize
        assert keras.find(jax.devices()[0]) == jax.devices()
        assert jax.devices(jax.default_backend()) == jax.devices() != jax.devices("cpu")
        step = jax.jit(lambda x: x + 1)
        if jax.__version_info__ > (0, 5):
            assert deserialize_and_load(*serialize(step.lower(1.0).compile()))(1.0) == 2
        step(1)
        with jax.no_tracing(True):
            step(1)
    """
    report = run_of(environment, "python", written(tmp_path, code), options=["--card=t4"])
    assert report.status("run") == ["pass"]


def test_an_error_of_the_own_code_is_not_blamed_on_a_package_error_before_it(jax_env, tmp_path):
    code = """
        import traceback
        try: from jax import linear_util
        except ImportError: traceback.print_exc()
        raise ValueError("the table has no column 'age'")
    """
    report = Report(jax_env(), "program-run", "--", "python", written(tmp_path, code), status=1)
    check = report.checks["run"]
    assert (check["causes"], "raised in your own code" in check["advice"]) == ([], True)
    assert "did not end it" in check["notes"][-1] and "jax.linear_util" in check["notes"][-1]


def test_an_error_at_the_exit_is_not_the_programs_failure(jax_env, tmp_path):
    code = "\nimport atexit\natexit.register(lambda: 1 / 0)\n{}['rate']"
    report = Report(jax_env(), "program-run", "--", "python", written(tmp_path, code), status=1)
    assert report.checks["run"]["summary"].endswith("KeyError: 'rate'")
