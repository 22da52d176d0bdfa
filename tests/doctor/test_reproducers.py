import shlex
import shutil
import signal
import sys
from xml.etree import ElementTree

import pytest
from support import environments
from support.faults import after_importing_jax
from support.plans import effective
from support.processes import is_running, pid_in, started, wait_until
from support.tools import NEWEST, OLDEST, ROOT, SCATTER_BUG, run

from conda_xla_env.doctor import runs
from conda_xla_env.doctor.checks import CHECKS, reproducers_among
from conda_xla_env.doctor.scheduler import reproduce
from conda_xla_env.effective.context import Context

FAST_MATH = (
    "xla_flags: {xla_cpu_enable_fast_math: true, xla_cpu_fast_math_honor_nans: false}  # fast\n"
)
# As reported: element 0 is lost, unless the expander is off.
SCATTER_BUG_CODE = """
    from jax._src.numpy.array_methods import _IndexUpdateRef as Ref
    right = Ref.set
    if "scatter_determinism_expander=false" not in flags:
        Ref.set = lambda self, *a, **k: right(right(self, *a, **k).at[0], 0)
"""
# A card, its driver and DALI, as far as graph-capture touches them.
GPU_CODE = """
    import ctypes, time
    jax.default_backend = lambda: "gpu"
    has_graphs = "command_buffer= " not in flags + " "
    if has_graphs and {logs}:
        os.write(2, b"Launch command buffer executable graph; Trace into GPU command buffer graph")
    def abort_with(words):
        os.write(2, words.encode())
        os.abort()
    class Cuda:
        def __getattr__(self, name): return lambda *_: 0
        def cuCtxSynchronize(self):
            time.sleep(0.01)
            return {on_sync} if has_graphs else 0
    ctypes.CDLL = lambda name: Cuda()
    class Pipeline:
        def __init__(self, **options): self.build = self.run = lambda: time.sleep(0.01)
    sys.modules["nvidia.dali"] = dali = type(sys)("dali")
    dali.fn, dali.pipeline_def = None, lambda graph: Pipeline
"""


def examine(environment, *arguments, status=0, **variables):
    report = environment.json("doctor", *arguments, status=status, env=variables)
    return {check["id"]: check for check in report["checks"]}


@pytest.mark.parametrize(
    ("release", "policy"),
    [
        (OLDEST, "presets: [debug, deterministic]"),
        (SCATTER_BUG, "presets: [deterministic]\ngc_guard: fatal\njax: {enable_x64: true}"),
        (
            NEWEST,
            "presets: [deterministic]\njax: {transfer_guard: disallow, numpy_rank_promotion: raise}\nxla_flags: [--xla_dump_to=$CONDA_PREFIX/dump]",
        ),
    ],
)
def test_a_healthy_cpu_environment(release, policy, jax_env, tmp_path):
    environment = jax_env(release)
    environment.write(policy)
    environment.cli("init")
    checks = examine(environment, "--strict", "--junit", tmp_path / "junit.xml")
    assert list(checks) == [name for name in CHECKS if not name.startswith("program-")]
    skipped = ["applied", "imports", "driver", "libraries", "memory", "graph-capture"]
    skipped += ["gpu-passes", "gpu-compile", "gpu-graphs"]
    assert {
        name: check["status"] for name, check in checks.items() if check["status"] != "pass"
    } == dict.fromkeys(skipped, "skip")
    assert (checks["indexing"]["cases"], checks["indexing"]["device"]) == (409, "cpu:0")
    assert checks["collectives"]["device"] == "cpu:0-3"
    assert not (environment.prefix / "dump").exists()
    cases = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    assert [case.get("name") for case in cases if case.find("skipped") is not None] == skipped


@pytest.mark.parametrize(
    ("check", "code", "words"),
    [
        (
            "backend",
            "put = jax.device_put; jax.device_put = lambda x, d: put(x * 0, d)",
            "a sum of squares",
        ),
        (
            "determinism",
            "get = jax.device_get; jax.device_get = lambda r: {n: v + np.float32(np.random.rand()) for n, v in get(r).items()}",
            "a column reduction",
        ),
        (
            "determinism",
            "get = jax.device_get; jax.device_get = lambda r: {n: v + os.getpid() for n, v in get(r).items()}",
            "a second process",
        ),
        (
            "gc-guard",
            "jax.config.update('jax_array_garbage_collection_guard', 'allow')",
            "a cycle of arrays",
        ),
        ("precision", "jax.config.update('jax_enable_x64', True)", "the type of a float64 input"),
        ("arithmetic", "jnp.arctan = lambda x: x", "arctan of"),
        (
            "linalg",
            "f = jnp.linalg.cholesky; jnp.linalg.cholesky = lambda a: f(a) * 1.01",
            "Cholesky",
        ),
        (
            "convolution",
            "f = jax.lax.conv_general_dilated; jax.lax.conv_general_dilated = lambda x, k, *a: f(x, k[::-1], *a)",
            "output",
        ),
        ("host-transfer", "jax.pure_callback = lambda f, shape, x: x", "pure callback"),
        ("collectives", "jax.lax.psum = jax.lax.pmax", "psum on"),
    ],
)
def test_each_reproducer_catches_a_wrong_result(check, code, words, jax_env, tmp_path):
    environment = jax_env()
    environment.write("presets: [deterministic]\ngc_guard: fatal")
    (found,) = examine(
        environment, check, status=1, **after_importing_jax(tmp_path / "fault", code)
    ).values()
    assert found["status"] == "fail"
    assert words in found["problems"][0]["case"]
    assert found["cure"] is None  # no remedy is reported unless it worked
    assert "https://" in found["advice"]
    if words == "a second process":
        alone = run(
            environment.python,
            "-c",
            found["script"],
            env=after_importing_jax(tmp_path / "fault", code),
            status=1,
        )
        assert "results differ between processes" in alone.stdout


def test_the_scatter_bug_is_caught_blamed_cured_and_written_up(jax_env, tmp_path):
    environment = jax_env(SCATTER_BUG)
    environment.write("xla_flags: {xla_gpu_deterministic_ops: true}")
    fault = after_importing_jax(tmp_path / "fault", SCATTER_BUG_CODE)
    report = tmp_path / "report.md"
    printed = environment.cli(
        "doctor", "indexing", "--markdown", report, env=fault, status=1
    ).stdout
    for words in (
        "expected: [1, 2, 0, 0]",
        "got:      [0, 2, 0, 0]",
        f"at fault: xla_gpu_deterministic_ops=true ({environment.policy}:1:13)",
        "It passes with --xla_gpu_enable_scatter_determinism_expander=false",
        "https://github.com/jax-ml/jax/issues/27796",
    ):
        assert words in printed
    script = report.read_text().partition("```python\n")[2].partition("\n```")[0]
    assert (
        "expected [1, 2, 0, 0], got [0, 2, 0, 0]"
        in run(environment.python, "-c", script, env=fault, status=1).stdout
    )


def test_fix_mends_fast_math_that_comes_from_the_policy(jax_env):
    environment = jax_env("0.10.2")
    environment.write(FAST_MATH)
    assert examine(environment, "precision", status=1)["precision"]["problems"][0]["got"] == "[0]"
    assert environment.policy.read_text() == FAST_MATH
    assert examine(environment, "precision", "--fix")["precision"]["status"] == "pass"
    text = environment.policy.read_text()
    assert text.startswith(
        f'{FAST_MATH}rules:\n  - when: {{jaxlib: ">=0.4.35"}}\n    reason: "NaNs go unseen'
    )
    assert text.endswith("xla_flags: {xla_cpu_fast_math_honor_nans: true}\n")


def test_fix_does_not_pretend_to_mend_the_users_own_flags(jax_env):
    environment = jax_env("0.10.2")
    flags = "--xla_cpu_enable_fast_math=true --xla_cpu_fast_math_honor_nans=false"
    cure = examine(environment, "precision", "--fix", status=1, XLA_FLAGS=flags)["precision"][
        "cure"
    ]
    assert "your own XLA_FLAGS" in cure["obstacle"]
    assert not environment.policy.exists()


def test_the_wrong_sums_of_a_real_release_are_caught_and_cured_by_the_printed_command(jax_env):
    environment = jax_env("0.10.2")
    found = examine(environment, "arithmetic")["arithmetic"]
    (problem,) = found["problems"]
    assert (found["status"], "under vmap" in problem["case"]) == ("warn", True)
    assert "from element 32768" in problem["got"]
    assert examine(environment, "arithmetic", "--card", "h100")["arithmetic"]["status"] == "pass"
    environment.cli(*shlex.split(found["cure"]["command"])[1:])
    assert examine(environment, "arithmetic", "--strict")["arithmetic"]["status"] == "pass"


def test_tf32_is_named(jax_env, tmp_path):
    code = """
        if os.environ.get("JAX_DEFAULT_MATMUL_PRECISION") != "highest":
            from jax._src.interpreters.partial_eval import DynamicJaxprTracer as Tracer
            ten_bits = lambda x: jax.lax.reduce_precision(x, 8, 10)
            Tracer.__matmul__ = lambda a, b: jnp.matmul(ten_bits(a), ten_bits(b))
    """
    found = examine(jax_env(), "precision", **after_importing_jax(tmp_path / "fault", code))[
        "precision"
    ]
    assert (found["status"], found["problems"][0]["got"][:4]) == ("warn", "TF32")
    assert found["cure"]["settings"] == {"JAX_DEFAULT_MATMUL_PRECISION": "highest"}


@pytest.mark.parametrize(
    ("rival", "policy", "logs", "on_sync", "status", "is_cured"),
    [
        ("", "", True, "0", "pass", False),
        ("", "", False, "0", "warn", False),  # with graphs off, that assertion is only left out
        ("", "xla_flags: [--xla_gpu_enable_command_buffer=FUSION]", False, "0", "pass", False),
        ("", "", True, "900", "pass", False),
        ("", "", True, "abort_with('CUDA_ERROR_STREAM_CAPTURE_INVALIDATED')", "pass", False),
        ("nvidia-dali-cuda120", "", True, "901", "fail", True),
        ("warp-lang", "", True, "os.abort()", "fail", True),
        ("nvidia-dali-cuda120", "presets: [dali]", True, "900", "pass", False),
    ],
)
def test_graph_capture_on_a_pretended_gpu(
    rival, policy, logs, on_sync, status, is_cured, jax_env, tmp_path
):
    environment = jax_env()
    environment.write(policy)
    if rival:
        environment.record_package(rival, "1.50.0")
    card = after_importing_jax(tmp_path / "card", GPU_CODE.format(logs=logs, on_sync=on_sync))
    found = examine(environment, "graph-capture", status=int(status == "fail"), **card)[
        "graph-capture"
    ]
    assert (found["status"], found["cure"] is not None) == (status, is_cured)
    assert ("such as DALI or Warp" in found["summary"]) == (not rival and on_sync != "0")


# What the other thread's calls give in turn, and what a step raises once those are used up.
RACE_CODE = """
    import threading
    turns, racing = {turns!r}, []
    start = threading.Thread.start
    def start_racing(thread):
        if "graph_capture" in getattr(thread._target, "__module__", ""):
            racing.append(thread)
        start(thread)
    threading.Thread.start = start_racing
    def synchronise(self):
        time.sleep(0.01)
        turn = turns.pop(0) if turns else 0
        return os.kill(os.getpid(), 11) if turn == "segfault" else turn
    Cuda.cuCtxSynchronize = synchronise
    repeat = np.repeat
    def make_input(*arguments, **options):
        while racing and turns and racing[0].is_alive():
            time.sleep(0.01)
        if racing and {raised!r}:
            raise RuntimeError({raised!r})
        return repeat(*arguments, **options)
    np.repeat = make_input
"""
ECC = "CUDA_ERROR_ECC_UNCORRECTABLE"
NO_GRAPHS = "presets: [dali]"


@pytest.mark.parametrize(
    ("policy", "turns", "raised", "status", "words"),
    [
        ("", [900, 214], "", "fail", "CUDA error 214"),
        ("", [900], ECC, "fail", ECC),
        ("", [], "the launch failed", "fail", "the launch failed"),
        ("", [900], "the launch failed", "pass", "breaks their capture"),
        ("", ["segfault"], "", "error", "SIGSEGV"),
        (NO_GRAPHS, [901], "", "fail", "CUDA error 901"),
        (NO_GRAPHS, ["segfault"], "", "error", "SIGSEGV"),
    ],
)
def test_only_a_lost_capture_excuses_an_error_in_the_race(
    policy, turns, raised, status, words, jax_env, tmp_path
):
    environment = jax_env()
    code = GPU_CODE.format(logs=True, on_sync=0) + RACE_CODE.format(turns=turns, raised=raised)
    card = after_importing_jax(tmp_path / "card", code)
    context = Context.of(effective(environment, policy, **card), seconds=30)
    # The scheduler alone, because a search for remedies would run the race several times.
    found = reproduce(context, reproducers_among(["graph-capture"]))["graph-capture"]
    assert found.status == status, found.summary
    assert words in " ".join([found.summary, *(problem.got for problem in found.findings)])


def test_a_crash_a_hang_and_an_exception_are_named_and_the_rest_still_run(jax_env, tmp_path):
    code = """
        import time
        jnp.linalg.eigh = lambda a: os.abort()
        jax.lax.conv_general_dilated = lambda *a: time.sleep(600)
        jax.pure_callback = None
    """
    wanted = ["gc-guard", "precision", "linalg", "convolution", "host-transfer", "collectives"]
    checks = examine(
        jax_env(),
        *wanted,
        "--timeout",
        "20",
        status=1,
        **after_importing_jax(tmp_path / "fault", code),
    )
    assert [check["status"] for check in checks.values()] == [
        "pass",
        "pass",
        "error",
        "error",
        "error",
        "pass",
    ]
    assert "SIGABRT" in checks["linalg"]["summary"]
    assert "no answer in 20 s" in checks["convolution"]["summary"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_probe_outlives_the_doctor(number, jax_env, tmp_path):
    code = f"import time; open('{tmp_path}/pid', 'w').write(str(os.getpid())); time.sleep(600)"
    command = [sys.executable, "-m", "conda_xla_env", "doctor", "-p", str(jax_env()), "backend"]
    with started(command, env=after_importing_jax(tmp_path / "fault", code)) as doctor:
        probe = pid_in(tmp_path / "pid")
        doctor.send_signal(number)
        assert doctor.wait(60) == (-number if number == signal.SIGKILL else 130)
    wait_until(lambda: not is_running(probe))


def test_a_fatal_flag_fails_flags_and_backend_and_the_rest_do_not_pass(jax_env):
    checks = examine(jax_env(), status=1, XLA_FLAGS="--xla_gpu_enable_command_buffer=false")
    assert [name for name, check in checks.items() if check["status"] == "fail"] == [
        "flags",
        "backend",
    ]
    assert {check["status"] for check in list(checks.values())[11:]} == {"skip"}


def test_no_jax_no_python_and_a_broken_jax_are_findings(env, jax_env, tmp_path):
    assert (
        "No module named"
        in examine(environments.venv(tmp_path / "venv"), status=1)["backend"]["summary"]
    )
    assert "cannot run" in examine(env, status=1)["backend"]["summary"]
    broken = after_importing_jax(tmp_path / "fault", "raise ImportError('libfoo.so is missing')")
    assert (
        "libfoo.so"
        in examine(jax_env(), "determinism", "linalg", status=1, **broken)["linalg"]["summary"]
    )


def test_a_start_that_fails_in_only_one_process_is_a_failure(jax_env, tmp_path):
    fault = after_importing_jax(tmp_path / "fault", "assert 'device_count' not in flags")
    checks = examine(jax_env(), "backend", "collectives", status=1, **fault)
    assert [check["status"] for check in checks.values()] == ["pass", "fail"]


def test_require_gpu_fails_without_one(jax_env):
    checks = examine(jax_env(), "--require-gpu", "driver", "graph-capture", status=1)
    assert {name: check["status"] for name, check in checks.items()} == dict.fromkeys(
        ["driver", "backend", "graph-capture"], "fail"
    )
    assert not checks["graph-capture"]["advice"]  # no setting is searched for, and no bug is filed


def test_list_and_an_unknown_check(env):
    assert [line.split()[0] for line in env.cli("doctor", "--list").stdout.splitlines()] == list(
        CHECKS
    )
    assert "did you mean indexing?" in env.cli("doctor", "indexng", status=2).stderr


def test_a_new_reproducer_is_one_file_and_one_line_of_the_table(jax_env, tmp_path):
    package = shutil.copytree(ROOT / "conda_xla_env", tmp_path / "copy/conda_xla_env")
    probes = shutil.copytree(ROOT / "conda_xla_probes", tmp_path / "copy/conda_xla_probes")
    (probes / "reproducers/squares.py").write_text(
        "import jax\nfrom conda_xla_probes.cases.labels import Label\n"
        "def run(probe):\n"
        "    for n in probe.own_share([1, 2, 3]):\n"
        "        probe.same(Label(str(n), f'{n} squared'), jax.numpy.square(n), [1, 4, 10][n - 1])\n"
    )
    table = package / "doctor/checks.py"
    line = '    "squares": Reproducer("squares are right", "squares", parts=2),\n'
    table.write_text(table.read_text().replace('    "linalg":', line + '    "linalg":'))
    environment = jax_env()
    (found,) = environment.json("doctor", "squares", status=1, cwd=package.parent)["checks"]
    assert (found["status"], found["problems"][0]["got"]) == ("fail", "[9]")
    assert (found["cases"], found["problems"][0]["case_id"]) == (3, "3")  # more cases than parts
    alone = run(environment.python, "-c", found["script"], status=1)
    assert "3 squared: expected [10], got [9]" in alone.stdout


def test_callbacks_are_left_out_where_there_is_no_cpu_backend(jax_env, tmp_path):
    code = "devices = jax.devices; jax.devices = lambda name=None: devices(name and 'absent'); jax.pure_callback = None"
    found = examine(jax_env(), "host-transfer", **after_importing_jax(tmp_path / "fault", code))
    assert found["host-transfer"]["status"] == "pass"
    assert "callbacks need the CPU backend" in found["host-transfer"]["summary"]


def test_the_wide_cases_are_right_on_a_cpu_and_run_on_any_other_backend(jax_env, tmp_path):
    card = after_importing_jax(tmp_path / "card", "jax.default_backend = lambda: 'gpu'")
    found = examine(jax_env(SCATTER_BUG), "indexing", **card)["indexing"]
    assert (found["status"], found["cases"]) == ("pass", 709)


def test_the_probes_hide_no_module_of_the_users(jax_env, tmp_path):
    names = ["messages", "harness", "cases", "compiler", "reproducers", "transport"]
    fault = after_importing_jax(
        tmp_path / "mine", f"for n in {names}: assert __import__(n).is_mine"
    )
    for name in names:
        (tmp_path / "mine" / f"{name}.py").write_text("is_mine = True")
    assert examine(jax_env(), "backend", **fault)["backend"]["status"] == "pass"


def test_a_warning_of_the_cuda_plugin_is_reported_although_jax_computes(jax_env):
    environment = jax_env()
    (environment.site_packages / "jax_plugins").mkdir()
    (environment.site_packages / "jax_plugins/xla_cuda13.py").write_text(
        "import logging\n"
        "def initialize(): logging.getLogger(__name__).warning('cuBLAS %s is unsafe', 130100)"
    )
    found = examine(environment, "backend")["backend"]
    assert (found["status"], found["problems"][0]["got"]) == ("warn", "cuBLAS 130100 is unsafe")


def test_linalg_and_convolution_pass_on_a_jax_that_lacks_the_precision_highest(jax_env):
    environment = jax_env(OLDEST).lay_over("jax==0.4.28").lay_over("jaxlib==0.4.28")
    code = """if True:
        import jax
        del jax.tree  # as before 0.4.25
        from conda_xla_probes.reproducers import convolution, harness, linalg
        for reproducer in (linalg, convolution):
            reproducer.run(probe := harness.Probe(print, {}))
            print(jax.__version__, probe.cases > 0, probe.mismatches)
    """
    assert run(environment.python, "-c", code, cwd=ROOT).stdout == "0.4.28 True []\n" * 2


def test_the_guard_is_not_tested_with_the_jaxlib_that_lacks_it(env):
    env.record_package("jax", "0.4.35")
    env.record_package("jaxlib", "0.4.34")
    assert runs.gc_guard(Context.of(effective(env))) == "this JAX has no garbage collection guard"
