"""Every member of a family is recognised, however the line gives it, and its causes are ranked."""

import json
import signal
import subprocess
import sys

import pytest
from support.logs import explained, report_on, seen_in
from support.tools import NEWEST, OLDEST, installed, run, tool

from conda_xla_env.diagnosis.message_search import find_messages
from conda_xla_env.diagnosis.statuses import known_statuses
from conda_xla_env.flags.issues import known_issues

STATUSES = known_statuses()
ILLEGAL = "failed to unload module 0x72f5; leaking: INTERNAL: CUDA error: : CUDA_ERROR_ILLEGAL_ADDRESS: an illegal memory access was encountered"


def issue_of(line):
    return next((name for name, _ in seen_in(line.encode())), None)


def possible(cause):
    return [one["id"] for one in cause["possible_causes"]]


def test_every_status_of_the_makers_lists_is_recognised_by_its_name():
    assert {one.library for one in STATUSES.values()} >= {
        "cuda",
        "cublas",
        "cudnn",
        "cusolver",
        "nccl",
    }
    assert [name for name in STATUSES if not issue_of(f"Error: {name}")] == []


def test_the_driver_and_the_runtime_agree_on_each_number():
    runtime = {s.number: s.name for s in STATUSES.values() if s.name.startswith("cudaError")}
    pairs = [
        (s.name, runtime.get(s.number)) for s in STATUSES.values() if s.name.startswith("CUDA_")
    ]
    assert [pair for pair in pairs if pair[1] and len({issue_of(n) or n for n in pair}) > 1] == []


def test_every_status_is_recognised_by_its_description_alone():
    described = [one for one in STATUSES.values() if one.description]
    lines = {one.name: f"{one.library} call failed: {one.description}" for one in described}
    assert [
        name for name, line in lines.items() if issue_of(line) != issue_of(f"failed: {name}")
    ] == []


def test_every_listed_cause_exists_and_has_a_remedy():
    issues = {issue.id: issue for issue in known_issues()}
    assert all(issues[name].remedy for issue in issues.values() for name in issue.causes)
    assert all(i.remedy or i.causes or i.is_of_a_package for i in issues.values())


def test_every_listed_cause_can_be_compared_with_an_environment(env):
    with_causes = [issue for issue in known_issues() if issue.causes and issue.messages]
    for issue in with_causes:
        (cause,) = explained(env, issue.messages[0].replace("*", " "))
        assert cause["id"] == issue.id


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("error before creating cudnn handle (35): cudaErrorInsufficientDriver : CUDA driver version is insufficient", "driver-too-old"),
        ("INTERNAL: Failed call to cuDeviceGet: CUDA_ERROR_INVALID_DEVICE: invalid device ordinal", "invalid-device"),
        ("operation cuInit(0) failed: Unknown CUDA error 303; cuGetErrorName failed.", "no-device"),
        ("cuInit(0) failed: CUDA error 804", "driver-mismatch"),
        ("NCCL WARN Cuda failure 2 'out of memory'", "gpu-memory-taken"),
        ("operation gpusparseSpMV(h) failed: out of memory", "library-memory"),
        ("XlaRuntimeError: INTERNAL: the function failed to launch on the GPU", "library-failure"),
        ("UNKNOWN: CUDNN_STATUS_A_NAME_OF_NEXT_YEAR in cuda_dnn.cc", "library-failure"),
        ("operation gpusolverDnSsyevd(h) failed: cuSolver execution failed", "library-failure"),
        ("NCCL operation ncclCommInitRank(c) failed: invalid usage (run with NCCL_DEBUG=WARN for details)", "nccl-misuse"),
        ("NCCL operation ncclAllReduce(a.opaque(), Count(t, n), se::gpu::AsGpuStreamValue(s)) failed: invalid argument (run with", "nccl-misuse"),
        ("INTERNAL: NCCL error 4 (invalid argument) at backend/runtime.cc:241", "nccl-misuse"),
        ("E1127 buffer_comparator.cc:157] Difference at 0: 96.2, expected 98.1", "algorithms-differ"),
        ("Detected cudnn out-of-bounds write in conv scratch buffer!", "algorithm-writes-outside"),
        ("JaxRuntimeError: INTERNAL: No reference output found!", "no-algorithm"),
        ("[Compiling module jit_step] Very slow compile? If you want to file a bug", "slow-compilation"),
        ("ptxas fatal : Program with .target 'sm_90a' cannot be compiled to future architecture", "ptxas-before-blackwell"),
        ("A Google TPU may be present on this machine, but either a TPU-enabled jaxlib or libtpu is not installed. Falling back to cpu.", "tpu-fallback"),
        ("ValueError: JAX requires ml_dtypes version 0.5 or newer; installed version is 0.3.2.", "old-ml-dtypes"),
        ("NotImplementedError: Packed layout requires cudnn version >= 9.6 and at least hopper arch.", "attention-needs-newer-cudnn"),
        ("The CUDA linking API did not work. Please use XLA_FLAGS=", "no-linking"),
        ("Autotuning candidate failed with out of memory error.", "autotuning-memory"),
        ("Device 0 has CUDA compute capability 3.5 which is lower than the minimum supported compute capability 5.2.", "unsupported-card"),
        ("cuBLAS error 3 in gemm.cc", "library-memory"),
        ("loc(\"jit(f)/cond\"): error: 'scf.if' op along control flow edge", "invalid-compiler-code"),
        ("segmentation fault (core dumped)", "crash"),
        ("Segmentation Fault", "crash"),
        ("nvlink exited with non-zero error code 256,output: nvlink fatal  : Input file 'a.cubin' newer than toolkit (118 vs114)", "old-nvlink"),
        ("ImportError: libcudnn.so.8: cannot open shared object file: No such file or directory", "cuda-library-fault"),
        ("ERROR: Flag 'coordination_agent_recoverable' was defined more than once but with differing types.", "faulty-conda-build"),
        ("XlaRuntimeError: INTERNAL: cuSolver internal error", "library-failure"),
        ("RESOURCE_EXHAUSTED: Failed to allocate request for 176.00MiB on device ordinal 0", "gpu-memory-taken"),
        ("ERROR: Flag 'leak_check' was defined more than once", "defined-twice"),
        ("Check failed: ret == 0 (1 vs. 0)Thread tf_XLAEigen creation via pthread_create() failed.", "threads-forbidden"),
        ("Check failed: ret == 0 (11 vs. 0)Thread tf_XLAEigen creation via pthread_create() failed.", "thread-limit"),
        ("Failed to update CUDA graph: CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE", "graph-failure"),
        ("operation gpuGetLastError() failed: cudaGetErrorString symbol not found.", "cuda-library-fault"),
        ("CUDA backend failed to initialize: Unable to load CUDA. (Set TF_CPP_MIN_LOG_LEVEL=0)", "library-not-loaded"),
        ("CUDA backend failed to initialize: words of next year", "cuda-start"),
        ("Unable to initialize backend 'cuda': INTERNAL: no supported devices found for platform CUDA", "no-usable-card"),
        ("Reason: PTX version 8.8 does not support target 'sm_107a'.", "old-ptxas"),
        ("XlaRuntimeError: RESOURCE_EXHAUSTED: XLA:TPU compile permanent error. Ran out of memory in memory space hbm.", "program-too-large"),
        ("JaxRuntimeError: UNIMPLEMENTED: default_memory_space is not supported.", "not-implemented"),
        ("This thread has been waiting for `initialize clique for rank 6` for 10 seconds and may be stuck.", "collective-waits"),
        ("[1]    4242 IOT instruction (core dumped)  python train.py", "crash"),
        ("job.sh: line 5: 1234 Killed                  python train.py", "killed"),
        ("srun: error: node7: task 0: Illegal instruction (core dumped)", "illegal-instruction"),
        ("mpirun noticed that process rank 0 exited on signal 11 (Segmentation fault).", "crash"),
        ("Process finished with exit code 137 (interrupted by signal 9: SIGKILL)", "killed"),
    ],
)  # fmt: skip
def test_a_member_in_each_of_its_spellings(line, name):
    assert issue_of(line) == name


@pytest.mark.parametrize(
    "line",
    [
        "step 3 on cuda:0, error 0.25, validation error: 35.2",
        "ValueError: invalid argument",
        "gpu 0 error rate=1",
        "solver error 3 after 20 steps",
        "killed",
        "the 'add' op is fine",
        "Installed a signal handler that is called with SIGTERM",
        "The job exited with status 1. Killed 3 workers.",
        "CUDNN_STATUS_SUCCESS and cudaErrorCode",
        "NCCL INFO ncclCommInitRank comm 0x55 rank 0 - Init COMPLETE",
        "JaxRuntimeError: INTERNAL: CpuCallback error calling callback",
        "we abort  the run if the loss is killed  by a NaN",
        "    except TracerBoolConversionError:",
    ],
)
def test_ordinary_lines_are_no_members(line):
    assert issue_of(line) is None


@pytest.mark.parametrize(
    ("number", "name"),
    [(signal.SIGSEGV, "crash"), (signal.SIGABRT, "crash"), (signal.SIGILL, "illegal-instruction"), (signal.SIGBUS, "bus-error"), (signal.SIGKILL, "killed")],
)  # fmt: skip
def test_a_real_signal_as_the_shell_reports_it(number, name):
    script = f"ulimit -c 0; sh -c 'kill -{number.value} $$'; true"
    assert issue_of(run("/bin/bash", "-c", script).stderr) == name


@pytest.mark.integration
@pytest.mark.parametrize(
    ("number", "name"), [(11, "crash"), (6, "crash"), (4, "illegal-instruction"), (9, "killed")]
)
def test_a_real_signal_as_zsh_reports_it_on_a_terminal(number, name):
    words = [str(tool("zsh")), "-fic", f"sh -c 'ulimit -c 0; kill -{number} $$'; true"]
    on_a_terminal = "import pty, sys; pty.spawn(sys.argv[1:])"
    assert issue_of(run(sys.executable, "-c", on_a_terminal, *words, input="").stdout) == name


def test_a_real_crash_names_its_frames_and_ranks_the_causes_by_them(env, tmp_path):
    (library := tmp_path / "site-packages/compilation_cache.py").parent.mkdir()
    library.write_text("import ctypes\ndef read():\n    ctypes.string_at(0)\n")
    (tmp_path / "train.py").write_text("import compilation_cache\ncompilation_cache.read()\n")
    command = [sys.executable, "-X", "faulthandler", tmp_path / "train.py"]
    log = run(*command, env={"PYTHONPATH": str(library.parent)}, status=-11, cwd=tmp_path).stderr
    (cause,) = explained(env, log)
    assert possible(cause)[0] == "damaged-cache"
    assert cause["notes"][-1].endswith(
        f"at compilation_cache.py:3 in read. The last line of your own code is {tmp_path}/train.py:2."
    )


@pytest.mark.parametrize(
    ("content", "name"),
    [(None, "missing-library"), (b"short", "wrong-binary"), (b"text\n" * 99, "wrong-binary")],
)
def test_a_real_error_of_the_loader(tmp_path, content, name):
    if content:
        (tmp_path / "liba.so").write_bytes(content)
    code = f"import ctypes; ctypes.CDLL('{tmp_path}/liba.so')"
    assert issue_of(run(sys.executable, "-c", code, status=1).stderr) == name


@pytest.mark.integration
@pytest.mark.parametrize(
    ("head", "body", "card", "name"),
    [
        (".version 99.0\n.target sm_80", "", "sm_80", "old-ptxas"),
        (".version 8.0\n.target sm_80", "", "sm_999", "old-ptxas"),
        (".version 8.0\n.target sm_70", ".reg .b16 h; .reg .f32 f; cvt.rn.bf16.f32 h, f;", "sm_70", "feature-of-a-newer-card"),
        (".version 8.0\n.target sm_80", ".shared .b8 s[999999]; st.volatile.shared.u8 [s], 1;", "sm_80", "kernel-too-large"),
        ("nonsense", "", "sm_80", "cuda-tool"),
    ],
)  # fmt: skip
def test_a_real_failure_of_ptxas(env, tmp_path, head, body, card, name):
    (ptxas,) = installed("packages/nvidia-cuda-nvcc-cu12==12.9.86").rglob("bin/ptxas")
    (tmp_path / "a.ptx").write_text(f"{head}\n.address_size 64\n.entry k() {{ {body} ret; }}\n")
    done = subprocess.run([ptxas, f"-arch={card}", "a.ptx"], cwd=tmp_path, capture_output=True)
    assert [cause["id"] for cause in explained(env, done.stderr.decode())] == [name]


def test_a_cause_that_the_environment_has_stands_alone_and_one_that_it_refutes_is_left_out(env):
    record = env.record_package("jax", "0.9.1")
    log = f"{ILLEGAL}\nFatal Python error: Segmentation fault\n"
    (cause,) = explained(env, log, TF_FORCE_UNIFIED_MEMORY="true")
    assert (cause["applies_here"], possible(cause)) == (True, ["unified-memory-fault"])
    assert "jax==0.10.2` (not tried)" in cause["remedy"]
    (cause,) = explained(env, log)
    assert cause["applies_here"] is None
    assert "unified" not in json.dumps(cause)
    record.rename(record.with_name("jax-0.10.2.dist-info"))
    assert "unified" not in json.dumps(explained(env, log, TF_FORCE_UNIFIED_MEMORY="true"))


def test_the_log_itself_ranks_the_causes(env):
    assert possible(explained(env, ILLEGAL)[0])[0] == "compiler-fault"
    assert possible(explained(env, f"running a Pallas kernel\n{ILLEGAL}")[0])[0] == "custom-kernel"
    log = "cudaErrorInsufficientDriver\nFAILED_PRECONDITION: DNN library initialization failed."
    assert possible(explained(env, log)[1])[0] == "driver-too-old"


def test_a_rare_cause_is_listed_only_if_the_log_or_a_setting_points_to_it(env):
    crash = "Segmentation fault (core dumped)"
    assert not {"unusual-setting", "triton-products"} & {*possible(explained(env, crash)[0])}
    (cause,) = explained(env, crash, XLA_PYTHON_CLIENT_ALLOCATOR="platform")
    assert (possible(cause)[0], cause["applies_here"]) == ("unusual-setting", None)
    assert "ALLOCATOR=platform" in cause["possible_causes"][0]["here"][0]
    (cause,) = explained(env, f"while compiling gemm_fusion_dot.1\n{crash}")
    assert possible(cause)[0] == "triton-products"


def test_a_status_with_several_causes_asserts_none_of_them(env):
    (cause,) = explained(env, "gpuDeviceGetAttribute() failed: CUDA_ERROR_NOT_INITIALIZED")
    assert "fork" not in cause["summary"]
    assert possible(cause)[:2] == ["fork", "compiler-fault"]


def test_only_the_first_of_several_consequences_is_reported(env):
    log = "ptxas exited with non-zero error code 2\nAborted (core dumped)\n"
    assert [cause["id"] for cause in explained(env, log)] == ["cuda-tool"]


def test_an_old_jaxlib_with_cuda_built_in_is_not_told_to_install_a_plugin(env):
    env.record_package("jax", "0.4.13")
    env.record_package("jaxlib", "0.4.13+cuda12.cudnn89")
    assert "no CUDA plugin" not in json.dumps(explained(env, "No GPU/TPU found"))


def test_a_rank_under_slurm_that_sees_one_card(env):
    line = "Failed call to cuDeviceGet: CUDA_ERROR_INVALID_DEVICE: invalid device ordinal"
    (on_the_login_node,) = explained(env, line)
    assert possible(on_the_login_node)[0] == "local-rank-as-index"
    (alone,) = explained(env, line, SLURM_JOB_ID="7", CUDA_VISIBLE_DEVICES="0")
    assert alone["applies_here"] is None
    (in_the_job,) = explained(env, line, SLURM_GPUS_PER_TASK="1", CUDA_VISIBLE_DEVICES="0")
    assert (in_the_job["applies_here"], "local_device_ids=[0]" in in_the_job["remedy"]) == (
        True,
        True,
    )


def test_a_repeated_line_is_not_given_to_a_second_issue():
    line = b"NCCL operation a failed: unhandled system error 'Error while creating shared memory segment /dev/shm/x'\n"
    assert [seen.issue.id for seen in find_messages([line, b"rank two: " + line])] == [
        "nccl-shared-memory"
    ]


@pytest.mark.parametrize(
    "code",
    [
        "libc.free(block := ctypes.c_void_p(libc.malloc(9))); libc.free(block)",
        "ctypes.CDLL('libstdc++.so.6')._ZSt9terminatev()",
    ],
)
def test_the_message_of_a_real_runtime_that_aborts_shows_a_crash(code):
    start = "import ctypes; libc = ctypes.CDLL(None); libc.malloc.restype = ctypes.c_void_p"
    done = subprocess.run([sys.executable, "-c", f"{start}; {code}"], capture_output=True)
    assert done.returncode == -signal.SIGABRT
    assert seen_in(done.stderr) == [("crash", 1)]


@pytest.mark.parametrize("line", ["Abort trap: 6", "[node:123] Signal: Aborted (6)"])
def test_an_abort_as_macos_and_open_mpi_report_it(line):
    assert issue_of(line) == "crash"


@pytest.mark.parametrize(("jaxlib", "first"), [("0.10.2", "ynn-fusion"), ("0.11.1", "compiler-fault")])  # fmt: skip
def test_a_known_crash_of_the_release_comes_first_and_is_not_confirmed(env, jaxlib, first):
    env.record_package("jax", jaxlib)
    env.record_package("jaxlib", jaxlib)
    (cause,) = explained(env, "Segmentation fault (core dumped)")
    assert (possible(cause)[0], cause["applies_here"]) == (first, None)


def test_the_message_that_says_why_comes_before_the_backend_that_did_not_start(env):
    log = "Unable to initialize backend 'cuda': see below\nOutdated cuDNN installation found."
    assert [cause["id"] for cause in explained(env, log)] == ["old-library", "cuda-start"]


def test_a_backend_that_did_not_start_gets_no_guesses_beside_a_cause_that_is_found(env):
    log = "Unable to initialize backend 'cuda': see below\nOutdated cuDNN installation found."
    for name in ("jax", "jaxlib", "jax-cuda12-plugin", "jax-cuda12-pjrt"):
        env.record_package(name, "0.8.0")
    assert possible(explained(env, log)[1])
    env.record_package("nvidia-cudnn-cu12", "8.9.7.29")
    log += (
        "\nVersion JAX was built against: 90100\nMinimum supported: 9100\nInstalled version: 8907"
    )
    found, general = explained(env, log)
    assert (found["applies_here"], possible(general)) == (True, [])
    assert general["remedy"].startswith("This probably follows from the fault above")


def test_a_blackwell_card_needs_a_newer_jax_and_not_only_a_newer_ptxas(env):
    env.record_package("jaxlib", "0.4.34")
    (cause,) = explained(env, "ptxas does not support CC 12.0")
    assert (cause["id"], cause["applies_here"]) == ("ptxas-before-blackwell", True)
    assert issue_of("ptxas does not support CC 8.9") == "old-ptxas"


def test_a_faulty_cuda_build_of_conda_forge_is_not_found_in_another_build(env):
    log = "ERROR: Flag 'coordination_agent_recoverable' was defined more than once\n"
    env.record_package("jaxlib", "0.7.0")
    assert explained(env, log)[0]["applies_here"] is False
    (env.prefix / "conda-meta/cuda-version-12.9-0.json").write_text("{}")
    assert explained(env, log)[0]["applies_here"] is True


@pytest.mark.parametrize(
    ("words", "first"), [("", "card-too-new"), ("/home/jetson/a.py\n", "jetson")]
)
def test_a_jetson_is_a_cause_only_if_something_points_to_it(env, words, first):
    (cause,) = explained(env, f"{words}cudaErrorNoKernelImageForDevice")
    assert possible(cause)[0] == first
    assert ("jetson" in possible(cause)) == bool(words)


@pytest.mark.parametrize("release", [OLDEST, NEWEST])
def test_a_real_value_that_is_only_traced(jax_env, release):
    environment = jax_env(release)
    for use, causes in [
        ("jax.numpy.zeros(n)", ["traced-value"]),
        ("jax.numpy.ones(4)[:n]", ["traced-value"]),
        ("1 if n else 0", ["traced-value"]),
        ("jax.numpy.zeros(2.5)", []),  # the same words, for a value that is not traced
    ]:
        code = f"import jax; jax.jit(lambda n: {use})(2)"
        log = run(environment.python, "-c", code, status=1).stderr
        assert [one["id"] for one in explained(environment, log, int(not causes))] == causes


REFUSED_CALLS = """
import jax, jax.numpy as jnp, numpy as np, traceback
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
first, second = jax.devices()
spread = NamedSharding(Mesh([first, second], ("batch",)), PartitionSpec("batch"))
narrow, wide = np.ones(3, "f4"), np.ones(3, "f8")
for is_wide, call in [
    (True, lambda: lax.scan(lambda total, x: (total + x, x), narrow, wide)),
    (True, lambda: lax.cond(True, lambda: narrow, lambda: wide)),
    (True, lambda: lax.dynamic_slice(np.ones((3, 3)), (np.int32(0), np.int64(0)), (1, 1))),
    (True, lambda: lax.scan(lambda total, x: (total + 1j, x), narrow, narrow)),
    (True, lambda: lax.scan(lambda total, x: (total[:2], x), wide, narrow)),
    (False, lambda: jnp.array(1) + 2**40),
    (False, lambda: jax.device_put(narrow, spread)),
    (False, lambda: jax.device_put(narrow, first) + jax.device_put(narrow, second)),
]:
    jax.config.update("jax_enable_x64", is_wide)
    try: call()
    except Exception: print(traceback.format_exc(), end="\\0")
"""


@pytest.mark.parametrize("release", [OLDEST, NEWEST])
def test_real_calls_that_a_setting_or_the_devices_break(jax_env, release):
    environment, two = jax_env(release), "--xla_force_host_platform_device_count=2"
    code = f"import os; os.environ['XLA_FLAGS'] = {two!r}\n{REFUSED_CALLS}"
    logs = run(environment.python, "-c", code).stdout.split("\0")[:-1]
    expected = [
        *["mixed-widths"] * 3,
        "",
        "",
        "needs-64-bits",
        "indivisible-size",
        "arrays-on-other-devices",
    ]
    for log, name in zip(logs, expected, strict=True):
        assert "".join(one["id"] for one in explained(environment, log, int(not name))) == name


@pytest.mark.parametrize("release", [OLDEST, NEWEST])
@pytest.mark.parametrize(
    ("call", "first"),
    [("jax.grad(total)(1.0)", "singular-derivative"), ("total(-1.0)", "outside-the-domain")],
)
def test_a_real_stop_at_a_nan_gives_the_users_line(jax_env, tmp_path, release, call, first):
    environment, program = jax_env(release), tmp_path / "train.py"
    program.write_text(
        "import jax; jax.config.update('jax_debug_nans', True)\n"
        f"total = lambda x: ((jax.numpy.arange(2) * x) ** 0.5)[1]\n{call}\n"
    )
    (cause,) = explained(environment, run(environment.python, program, status=1).stderr)
    assert (cause["id"], possible(cause)[0]) == ("invalid-number", first)
    assert f"{program}:2" in cause["notes"][0]


SAVES_A_CHECKPOINT = """
import glob, os, jax, numpy as np, orbax.checkpoint as ocp
saver, path = ocp.PyTreeCheckpointer(), os.path.abspath("saved")
saver.save(path, {"weights": jax.numpy.asarray(np.random.rand(99999))})
"""


@pytest.mark.parametrize(
    ("then", "expected"),
    [
        ("os.truncate(max(glob.glob('saved/**/d/*', recursive=True), key=os.path.getsize), 9); saver.restore(path)", "checkpoint-incomplete"),
        ("os.remove('saved/_METADATA'); saver.restore(path)", "checkpoint-not-found"),
        ("text = open('saved/_sharding').read(); open('saved/_sharding', 'w').write(text.replace('cpu:0', 'cuda:0')); saver.restore(path)", "checkpoint-of-other-devices"),
        ("saver.save('relative', {'a': np.ones(2)})", "checkpoint-path"),
        ("import resource as r, signal as s; s.signal(s.SIGXFSZ, s.SIG_IGN); r.setrlimit(r.RLIMIT_FSIZE, (9999, 9999)); saver.save(path + '2', {'a': np.random.rand(99999)})", "checkpoint-not-written"),
        ("jax.export.export(jax.jit(abs), platforms=['cuda'])(1.0).call(1.0)", "exported-for-another-platform"),
        ("jax.config.update('jax_transfer_guard', 'disallow'); jax.numpy.zeros(3) + 1", "transfer-guard"),
        ("import dataclasses; dataclasses.make_dataclass('A', [('x', int, jax.numpy.ones(2))])", "array-as-a-default"),
        ("np.array(jax.devices()).reshape(2, 4)", "devices-reshaped"),
        ("np.ones(3).reshape(2, 4)", ""),
        ("import pickle; pickle.dumps(jax.devices())", "not-picklable"),
        ("from absl import flags; flags.DEFINE_bool('fast', True, ''); flags.FLAGS.fast", "flags-not-parsed"),
        ("from google.protobuf import runtime_version as v; v.ValidateProtobufRuntimeVersion(v.DOMAIN, 99, 0, 0, '', 'a')", "protobuf-mismatch"),
        ("np.dtype(jax.random.key(0).dtype)", "typed-key"),
    ],
)  # fmt: skip
def test_real_errors_about_what_was_saved_or_set(jax_env, tmp_path, then, expected):
    environment = jax_env("libraries")
    (tmp_path / "job.py").write_text(SAVES_A_CHECKPOINT + then)
    log = run(environment.python, "job.py", cwd=tmp_path, status=1).stderr
    assert "".join(one["id"] for one in explained(environment, log, int(not expected))) == expected


def test_a_library_with_an_array_as_a_default_gets_the_reason_and_an_upgrade(jax_env):
    environment = jax_env()
    code = "import dataclasses, jax\n@dataclasses.dataclass\nclass A: x: int = jax.numpy.ones(2)"
    environment.add_library("grids", code)
    (cause,) = explained(
        environment, run(environment.python, "-c", "import grids", status=1).stderr
    )
    assert (cause["id"], "'grids>" in cause["remedy"]) == ("array-as-a-default", True)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("RuntimeError: Bad StatusOr access: RESOURCE_EXHAUSTED: Ran out of memory in memory space vmem.", "tpu-kernel-memory"),
        ("RuntimeError: Unable to initialize backend 'tpu': INTERNAL: no topology", "tpu-start"),
        ("INFO: Unable to initialize backend 'tpu': libtpu.so: cannot open shared object file", "optional-library"),
        ("└─ __cuda =* *, which is missing on the system.", "conda-sees-no-driver"),
    ],
)  # fmt: skip
def test_the_exact_message_of_a_line_wins(line, expected):
    assert issue_of(line) == expected


def test_mixed_types_in_another_framework_are_no_fault_of_jaxs_setting(env):
    log = (
        'Traceback (most recent call last):\n  File "/e/site-packages/tensorflow/ops.py", line 9, in add\n'
        "TypeError: inputs must have the same type, and have float32 and float64\n"
    )
    assert explained(env, log, 1) == []
    assert explained(env, log.replace("tensorflow", "jax"))[0]["id"] == "mixed-widths"


def test_a_flag_that_crashes_the_release_is_the_cause_of_a_crash(env):
    flag = "--xla_gpu_enable_while_loop_unrolling=WHILE_LOOP_UNROLLING_FULL_UNROLL"
    log = f"XLA_FLAGS={flag}\nFatal Python error: Segmentation fault\n"
    env.record_package("jaxlib", "0.7.1")
    (cause,) = explained(env, log, XLA_FLAGS=flag)
    assert (possible(cause), cause["applies_here"]) == (["crashing-flag"], True)
    log = "job.sh: line 2: 77 Segmentation fault (core dumped) XLA_FLAGS=--xla_gpu_gone python a.py"
    (cause,) = explained(env, log, XLA_FLAGS="--xla_gpu_autotune_level=x")
    assert not {"crashing-flag", "library-mismatch"} & {*possible(cause)}


@pytest.mark.parametrize(("free", "is_short"), [(84496744448, False), (9371648, True)])
def test_the_free_memory_that_xla_logs_can_rule_out_a_lack_of_memory(env, free, is_short):
    log = f"Could not create cudnn handle: CUDNN_STATUS_INTERNAL_ERROR\nMemory usage: {free} bytes free, 84990623744 bytes total.\n"
    assert ("memory-short" in possible(explained(env, log)[0])) == is_short


@pytest.mark.parametrize("name", ["ptxas", "nvlink"])
def test_the_tool_that_failed_is_the_first_suspect(env, name):
    (cause,) = explained(env, f"INTERNAL: {name} exited with non-zero error code 256")
    assert possible(cause)[0] == f"old-{name}"


def test_what_jaxlib_raises_for_the_plugin_belongs_to_the_plugin(env):
    for name, version in {"jax": "0.4.30", "jaxlib": "0.4.30", "jax-cuda12-pjrt": "0.4.26"}.items():
        env.record_package(name, version)
    log = (
        'File "/e/site-packages/jax_plugins/xla_cuda12/__init__.py", line 83, in initialize\n'
        'File "/e/site-packages/jaxlib/xla_client.py", line 658, in register_custom_call_handler\n'
        "TypeError: some words of a later release\n"
    )
    report = report_on(env, log)
    assert [(c["id"], c["applies_here"], possible(c)) for c in report["causes"]] == [
        ("cuda-start", True, ["plugin-api"])
    ]
    assert report["leads"] == []


@pytest.mark.parametrize("jax", ["0.7.0", "0.7.2"])
def test_the_crash_under_equinox_is_a_cause_only_on_its_release(env, jax):
    env.record_package("jax", jax)
    env.record_package("equinox", "0.13.0")
    (cause,) = explained(env, "Segmentation fault (core dumped)")
    assert (possible(cause)[0] == "equinox-crash") == (jax == "0.7.0")


@pytest.mark.parametrize(
    ("log", "first"),
    [
        ("INTERNAL: Failed to launch HIP graph: HIP_ERROR_InvalidValue", "command-buffers"),
        ("Gloo AllReduce failed: Read timeout\nrank 1: Connection closed by peer", "ranks-differ"),
        ("Unsupported conversion from bf16 to f16\nLLVM ERROR: Unsupported rounding mode", "card-too-new"),
        ("Warp CUDA error 2: out of memory (in function wp_alloc_device_async)", "memory-short"),
        ("vkAllocateMemory: ERROR_OUT_OF_DEVICE_MEMORY", "memory-short"),
        ("F nvptx_compiler.cc:614] Check failed: options.is_autotuning_compilation", "driver-too-old"),
    ],
)  # fmt: skip
def test_the_first_of_the_possible_causes(env, log, first):
    assert possible(explained(env, log)[0])[0] == first


@pytest.mark.parametrize(
    ("log", "issue"),
    [
        ("failed call to cuInit: CUDA_ERROR_UNKNOWN\nkernel version 535.1 does not match DSO version 560.2", "driver-mismatch"),
        ("ptxas does not support CC 12.0\nUNIMPLEMENTED: ptxas too old.", "ptxas-before-blackwell"),
    ],
)  # fmt: skip
def test_an_exact_message_replaces_a_less_exact_one(env, log, issue):
    assert [cause["id"] for cause in explained(env, log)] == [issue]


@pytest.mark.parametrize(("visible", "first"), [("0", "local-rank-as-index"), ("0,1,2,3", "more-tasks-than-cards")])  # fmt: skip
def test_the_visible_cards_decide_why_a_rank_asks_for_a_missing_one(env, visible, first):
    log = "platform_util.cc:206] unable to create StreamExecutor for CUDA:6: CUDA_ERROR_INVALID_DEVICE"
    assert possible(explained(env, log, CUDA_VISIBLE_DEVICES=visible)[0])[0] == first


def test_tensorflow_is_a_cause_only_where_it_is_installed(env):
    log = "NCCL operation ncclAllReduce(a) failed: invalid argument"
    assert "tensorflow-on-the-card" not in possible(explained(env, log)[0])
    env.record_package("tensorflow", "2.20.0")
    (cause,) = explained(env, log)
    assert (possible(cause)[0], cause["applies_here"]) == ("tensorflow-on-the-card", None)


@pytest.mark.parametrize(("value", "is_listed"), [("+eltwise", True), ("-reduce", False), ("", False)])  # fmt: skip
def test_the_cure_of_a_known_crash_rules_that_crash_out(env, value, is_listed):
    env.record_package("jaxlib", "0.10.2")
    flags = f"--xla_cpu_experimental_ynn_fusion_type={value}"
    (cause,) = explained(env, "Segmentation fault (core dumped)", XLA_FLAGS=flags)
    assert ("ynn-fusion" in possible(cause)) == is_listed


def test_an_old_release_with_no_plugin_rules_out_a_plugin_of_another_release(env):
    for name in ("jax", "jaxlib"):
        env.record_package(name, "0.4.28")
    assert "plugin-api" not in possible(explained(env, "Segmentation fault (core dumped)")[0])


@pytest.mark.parametrize(
    "log", ["RESOURCE_EXHAUSTED: Out of memory while", "CUDA_ERROR_OUT_OF_MEMORY"]
)
def test_the_advice_on_the_memory_fraction_does_not_lead_to_both_of_its_names(env, log):
    (cause,) = explained(env, log, XLA_CLIENT_MEM_FRACTION="0.9")
    assert "If you have set XLA_CLIENT_MEM_FRACTION" in cause["remedy"]


@pytest.mark.parametrize(
    ("jax", "unified", "causes"),
    [("0.9.1", "true", ["unified-memory-unused"]), ("0.9.1", "0", []), ("0.10.2", "true", [])],
)
def test_a_lack_of_memory_in_spite_of_unified_memory_points_to_the_release(
    env, jax, unified, causes
):
    env.record_package("jax", jax)
    log = "RESOURCE_EXHAUSTED: Out of memory while trying to allocate 91.62GiB."
    (cause,) = explained(env, log, TF_FORCE_UNIFIED_MEMORY=unified)
    assert (possible(cause), cause["applies_here"]) == (causes, None)


@pytest.mark.parametrize(("signal", "is_first"), [("Aborted", True), ("Segmentation fault", False)])
def test_a_stuck_callback_that_the_user_has_aborted_is_no_crash(env, signal, is_first):
    frame = '  File "/x/site-packages/jax/_src/callback.py", line 7 in _wrapped_callback'
    log = f"Fatal Python error: {signal}\n\nThread 0x1 (most recent call first):\n{frame}\n"
    (cause,) = explained(env, log)
    assert (possible(cause)[0] == "jax-in-a-callback") == is_first


@pytest.mark.parametrize(
    ("jax", "other", "options", "words"),
    [
        ("0.8.2", "jax-metal", [], "jax-metal"),
        ("0.5.0", "jax-metal", [], ""),
        ("0.4.38", "jax-cuda12-pjrt", ["--card=rtx5090"], "card is newer"),
        ("0.4.38", "jax-cuda12-pjrt", ["--card=h100"], ""),
    ],
)
def test_a_plugin_or_a_card_that_this_jax_cannot_use_is_a_known_issue(
    env, jax, other, options, words
):
    for name in ("jax", "jaxlib"):
        env.record_package(name, jax)
    env.record_package(other, "0.1.1" if other == "jax-metal" else jax)
    (check,) = env.json("doctor", "known-issues", *options)["checks"]
    assert (check["status"], words in check["summary"]) == ("warn" if words else "pass", True)


@pytest.mark.parametrize(("platforms", "applies"), [("cuda", True), ("cuda,cpu", False)])
def test_a_callback_with_no_cpu_backend_is_traced_to_the_list_of_platforms(env, platforms, applies):
    log = (
        "RuntimeError: jax.debug.callback failed to find a local CPU device to place the inputs on."
    )
    (cause,) = explained(env, log, JAX_PLATFORMS=platforms)
    assert (cause["id"], cause["applies_here"]) == ("no-cpu-backend", applies)


@pytest.mark.parametrize(
    ("log", "first"),
    [
        ("a.cc:206 NCCL WARN Call to ibv_modify_qp failed with error Invalid argument", "infiniband"),
        ("NCCL WARN NET/IB: Got completion from peer 10.0.0.2<1> with status=12", "infiniband"),
        ("NCCL WARN Mismatched NCCL version detected : rank 0 version 1 rank 1 version 2", "nccl-releases-differ"),
        ("NCCL operation ncclCommInitRankConfig(a) failed: invalid argument. 'Invalid config blocking attribute value -2147483648'", "nccl-of-another-release"),
        ("NCCL WARN some words of a later release", "nccl-warning"),
    ],
)  # fmt: skip
def test_a_warning_of_nccl_comes_before_the_collective_that_waits(env, log, first):
    waiting = "This thread has been waiting for `initialize clique` and may be stuck.\n"
    assert explained(env, log)[0]["id"] == first
    ids = [cause["id"] for cause in explained(env, waiting + log)]
    assert ids == ([first] if first != "nccl-warning" else ["collective-waits"])


@pytest.mark.parametrize(
    ("words", "first"), [("", "autotuner-fault"), (": out of memory", "memory-short")]
)
def test_a_failed_autotuner_is_no_lack_of_memory_unless_it_says_so(env, words, first):
    (cause,) = explained(env, f"INTERNAL: Autotuning failed for HLO %dot{words}")
    assert possible(cause)[0] == first


def cuda_environment(env, plugin, nvcc):
    for name in ("jax", "jaxlib", plugin):
        site = env.record_package(name, "0.7.2").parent
    (ptxas,) = installed(f"packages/{nvcc}").rglob("bin/ptxas")
    folder = site / "nvidia" / ptxas.parent.parent.name / "bin"
    folder.mkdir(parents=True)
    (folder / "ptxas").symlink_to(ptxas)
    return ptxas


@pytest.mark.integration
@pytest.mark.parametrize(
    ("plugin", "nvcc", "card", "words", "remedy"),
    [
        ("jax-cuda12-plugin", "nvidia-cuda-nvcc-cu12==12.6.85", "sm_120", "too old for compute capability 12.0", "'nvidia-cuda-nvcc-cu12>=12.8'"),
        ("jax-cuda12-plugin", "nvidia-cuda-nvcc-cu12==12.9.86", "sm_110a", "too old for compute capability 11.0", "JAX for CUDA 13"),
        ("jax-cuda13-plugin", "nvidia-cuda-nvcc==13.0.88", "sm_70", "too new for compute capability 7.0", "JAX for CUDA 12"),
        ("jax-cuda12-plugin", "nvidia-cuda-nvcc==13.0.88", "sm_70", "too new for compute capability 7.0", "nvidia-cuda-nvcc-cu12<12.9"),
    ],
)  # fmt: skip
def test_a_real_ptxas_is_compared_with_the_card_of_the_log(env, plugin, nvcc, card, words, remedy):
    ptxas = cuda_environment(env, plugin, nvcc)
    (cause,) = explained(env, run(ptxas, f"-arch={card}", "a.ptx", status=255).stderr)
    assert (cause["applies_here"], words in " ".join(cause["here"])) == (True, True)
    assert remedy in cause["remedy"]
    (known,) = explained(env, "ptxas does not support CC 8.9")
    assert not known["applies_here"]


@pytest.mark.integration
@pytest.mark.parametrize("nvcc", ["12.6.85", "12.9.86"])
@pytest.mark.parametrize("ptx", ["8.5", "8.6", "8.8", "9.0"])
def test_the_job_took_another_ptxas_only_if_the_one_here_accepts_its_ptx(env, nvcc, ptx):
    ptxas = cuda_environment(env, "jax-cuda12-plugin", f"nvidia-cuda-nvcc-cu12=={nvcc}")
    refusal = run(ptxas, "--input-as-string", f".version {ptx} .target sm_999", status=255).stderr
    (cause,) = explained(env, f"fatal   : Unsupported .version {ptx}; current version is '8.1'")
    is_blamed_on_a_copy = "took an older ptxas" in " ".join(cause["here"])
    assert is_blamed_on_a_copy == ("Unsupported .version" not in refusal)
    assert ("set CUDA_ROOT=" in cause["remedy"]) == is_blamed_on_a_copy


@pytest.mark.parametrize(("nvcc", "has_a_command"), [("12.4.131", True), ("12.6.85", False)])
def test_no_command_installs_what_is_installed(env, nvcc, has_a_command):
    env.record_package("nvidia-cuda-nvcc-cu12", nvcc)
    (cause,) = explained(env, "up to 12.6.2 miscompile certain edge cases around clamping.")
    assert ("Run `" in cause["remedy"], "already has" not in cause["remedy"]) == (
        has_a_command,
    ) * 2


def test_a_jaxlib_for_cuda_11_is_named_when_cuda_does_not_load(env):
    env.record_package("jax", "0.4.23")
    env.record_package("jaxlib", "0.4.23+cuda11.cudnn86")
    (cause,) = explained(env, "CUDA backend failed to initialize: Unable to load CUDA. (Set X)")
    assert "built for CUDA 11" in cause["possible_causes"][0]["here"][-1]
    assert cause["remedy"].startswith("Load CUDA 11")


@pytest.mark.parametrize(("words", "is_of_xla"), [("bad operands", True), ("CpuCallback error", False)])  # fmt: skip
def test_an_internal_error_of_xla_points_to_the_release_even_with_no_frames(env, words, is_of_xla):
    env.record_package("jax", "0.4.33")
    leads = report_on(env, f"XlaRuntimeError: INTERNAL: {words}", 1)["leads"]
    assert any("another release of jax" in lead for lead in leads) == is_of_xla


def test_an_error_of_xla_is_not_said_to_be_raised_by_the_users_code(env):
    log = 'File "/u/train.py", line 3, in main\n  step()\nXlaRuntimeError: cuSolver internal error'
    (note,) = explained(env, log)[0]["notes"]
    assert note == "XLA raised it during a call in your own code, at /u/train.py:3 in main."


def test_a_cause_that_two_lines_share_is_printed_once(env):
    for name in ("jax", "jaxlib"):
        env.record_package(name, "0.6.2")
    log = "No GPU/TPU found\nRuntimeError: Unknown backend cuda\n"
    printed = env.cli("explain", "--log", "-", input=log).stdout
    assert printed.count("has no CUDA plugin") == 1
    assert "the same cause and the same remedy as line 1" in printed


@pytest.mark.parametrize("jaxlib", ["0.5.1", "0.5.3"])
def test_the_jaxlib_that_asks_for_an_executable_stack_is_named(env, jaxlib):
    for name in ("jax", "jaxlib"):
        env.record_package(name, jaxlib)
    (cause,) = explained(
        env, "ImportError: cannot enable executable stack as shared object requires"
    )
    assert ("jax==0.5.3" in cause["remedy"]) == bool(cause["applies_here"]) == (jaxlib == "0.5.1")


def test_the_threads_of_openblas_explain_a_crash_only_if_the_log_points_to_them(env):
    crash = "corrupted size vs. prev_size\n"
    assert "blas-threads" not in possible(explained(env, crash)[0])
    warning = "OpenBLAS warning: precompiled NUM_THREADS exceeded, adding auxiliary array\n"
    assert [cause["id"] for cause in explained(env, warning + crash)] == ["blas-threads"]


def test_the_lead_of_a_failed_transformation_is_where_the_operation_was_made(jax_env, tmp_path):
    environment = jax_env()
    (tmp_path / "loop.py").write_text(
        "import jax\n"
        "def solve(x):\n"
        "    return jax.pure_callback(abs, x, x)\n"
        "jax.grad(jax.jit(solve))(jax.numpy.ones(()))\n"
    )
    log = run(environment.python, tmp_path / "loop.py", status=1).stderr
    lead = report_on(environment, log, 1)["leads"][1]
    assert lead.startswith("JAX raised it while it transformed an operation made in jax")
    assert f"in pure_callback. The last line of your own code is {tmp_path}/loop.py:3." in lead


def test_an_allocation_that_xla_can_do_without_is_not_the_failure(env):
    optional = "Allocator (GPU_0_bfc) ran out of memory trying to allocate 3.37GiB with freed_by_count=0. The caller indicates that this is not a failure, but this may mean that there could be performance gains\n"
    assert [cause["is_harmless"] for cause in explained(env, optional)] == [True]
    fatal = "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 31 bytes."
    first = explained(env, optional + fatal)[0]
    assert (first["id"], first["line"]) == ("pool-exhausted", 2)


def test_the_remedy_of_a_cause_that_two_messages_share_is_printed_once(env):
    log = "Failed to determine best cudnn convolution algorithm\nCUDNN_STATUS_EXECUTION_FAILED\n"
    printed = " ".join(env.cli("explain", "--log", "-", input=log).stdout.split())
    assert printed.count("Too little GPU memory is free") == 2
    assert printed.count("Set XLA_PYTHON_CLIENT_PREALLOCATE=false") == 1


def test_a_graph_that_cuda_refuses_is_not_put_down_to_the_system(env):
    log = "XlaRuntimeError: INTERNAL: Failed to create a child graph node and add it to a CUDA graph:\nCUDA_ERROR_NOT_SUPPORTED: operation not supported"
    assert [(c["id"], possible(c)[0]) for c in explained(env, log)] == [
        ("graph-failure", "command-buffers")
    ]
    assert [cause["id"] for cause in explained(env, log.splitlines()[1])] == ["not-permitted"]


def test_xlas_verifier_points_to_a_flag_only_if_one_is_set(env):
    log = "JaxRuntimeError: INTERNAL: during context [hlo verifier]:"
    assert possible(explained(env, log)[0])[0] == "compiler-fault"
    (cause,) = explained(env, log, XLA_FLAGS="--xla_gpu_multi_streamed_windowed_einsum=true")
    assert possible(cause)[0] == "unusual-setting"


def crash_in(file, function):
    return (
        "Fatal Python error: Segmentation fault\n\nCurrent thread 0x1 (most recent call first):\n"
        f'  File "/e/lib/python3.12/site-packages/{file}", line 200 in {function}\n'
    )


@pytest.mark.parametrize(
    ("cupti", "log", "cause"),
    [
        ("13.5.76", "Unable to load cuPTI. Is it installed?", "cupti-needs-driver"),
        ("13.5.76", "Unable to load cuFFT. Is it installed?", None),
        ("13.0.85", "Unable to load cuPTI. Is it installed?", None),
        ("13.2.86", "Segmentation fault (core dumped)", "cupti-crash"),
        ("13.2.86", crash_in("jax_plugins/xla_cuda13/__init__.py", "_version_check"), "cupti-crash"),
        ("13.2.86", crash_in("jax/_src/compiler.py", "backend_compile"), None),
        ("13.5.76", "Segmentation fault (core dumped)", None),
    ],
)  # fmt: skip
def test_the_releases_of_cupti_that_need_a_driver(env, cupti, log, cause):
    for name in ("jax", "jaxlib", "jax-cuda13-plugin"):
        env.record_package(name, "0.12.1")
    env.record_package("nvidia-cuda-cupti", cupti)
    causes = possible(explained(env, log)[0])
    assert causes[0] == cause if cause else not any("cupti" in one for one in causes)


@pytest.mark.parametrize(
    "frames",
    [
        "#0 0x7f in raise () from /lib/libc.so.6\n#1 0x7e in ?? () from /opt/cuda/libcublasLt.so.13",
        "[n1:7] [ 0] /lib/libc.so.6(+0x42520)[0x7f]\n[n1:7] [ 1] /opt/cuda/libcublasLt.so.13(f+0x1)[0x7e]",
        '  Binary file "/env/bin/python3.14", at +0x1\n  Binary file "/opt/cuda/libcublasLt.so.13", at +0x2',
    ],
)  # fmt: skip
def test_a_crash_names_the_library_of_its_native_frames(env, frames):
    (cause,) = explained(env, f"Segmentation fault\n{frames}\n")
    assert cause["notes"][-1].endswith(" is in /opt/cuda/libcublasLt.so.13.")


@pytest.mark.parametrize(
    ("size", "words"),
    [
        ("404832911360 bytes.", "asked for 377.0 GiB. No listed card has that much"),
        ("47.20GiB (rounded to 50677266944)", "asked for 47.2 GiB. The smallest listed card whose default pool holds that is h100."),
        ("1048576 bytes.", "is small, so other arrays had filled the pool"),
    ],
)  # fmt: skip
def test_the_size_of_a_failed_request(env, size, words):
    log = "ran out of memory. The caller indicates that this is not a failure\n"
    (cause,) = explained(
        env, f"{log}RESOURCE_EXHAUSTED: Out of memory while trying to allocate {size}"
    )
    assert words in cause["notes"][0]
