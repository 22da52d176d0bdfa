import gzip
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.logs import explained, seen_in
from support.tools import run

from conda_xla_env.doctor.checks import is_static
from conda_xla_env.flags.issues import FAMILIES, known_issues

UNKNOWN = "F1225 parse_flags_from_env.cc:233] Unknown flag in XLA_FLAGS: --xla_gpu_graph_level=0"
# As the linked reports have them.
LINES = {
    "cpu-fallback": "An NVIDIA GPU may be present on this machine, but a CUDA-enabled jaxlib is not installed. Falling back to cpu.",
    "no-device": "failed call to cuInit: INTERNAL: CUDA error: Failed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device",
    "driver-state": "failed call to cuInit: INTERNAL: CUDA error: Failed call to cuInit: CUDA_ERROR_UNKNOWN: unknown error",
    "old-cudnn": "cuda_dnn.cc:456] Loaded runtime CuDNN library: 9.10.1 but source was compiled with: 9.13.1.",
    "library-not-loaded": "RuntimeError: Unable to load cuSPARSE. Is it installed?",
    "old-library": "Outdated cuDNN installation found.",
    "old-ptxas": "line 5; fatal   : Unsupported .version 8.3; current version is '8.2'",
    "libdevice": "INTERNAL: libdevice not found at ./libdevice.10.bc",
    "library-handle": "operation gpusolverDnCreate(&handle) failed: cuSolver internal error",
    "nccl-shared-memory": "NCCL operation ncclGroupEnd() failed: unhandled system error 'Error while creating shared memory segment /dev/shm/nccl-k",
    "nccl-failure": "NCCL operation ncclGroupEnd() failed: unhandled cuda error.",
    "plugin-api": "Unable to initialize backend 'cuda': INVALID_ARGUMENT: Mismatched PJRT plugin PJRT API version (0.54)",
    "jax-api": "ImportError: cannot import name 'linear_util' from 'jax' (/a/jax/__init__.py)",
    "half-imported": "AttributeError: partially initialized module 'jax' has no attribute 'version'",
    "old-libstdcxx": "libstdc++.so.6: version `GLIBCXX_3.4.26' not found",
    "unknown-tpu-flag": "ERROR: Unknown command line flag 'xla_latency_hiding_scheduler_rerun'",
}


@pytest.mark.parametrize("name", LINES)
def test_a_reported_line_is_given_to_its_issue_alone(name):
    assert seen_in(LINES[name].encode()) == [(name, 1)]


def test_every_message_is_sourced_and_reachable():
    issues = [issue for issue in known_issues() if issue.messages]
    assert len(issues) >= 30
    assert len({issue.id for issue in known_issues()}) == len(known_issues())
    for issue in issues:
        assert issue.links or issue in known_issues(
            FAMILIES
        )  # a family comes from its makers' list
        assert all(map(is_static, issue.judged_by))
        for message in issue.messages:
            assert seen_in(message.replace("*", "x").encode()) == [(issue.id, 1)]


@pytest.mark.parametrize(
    ("variables", "code", "name", "words"),
    [
        (
            {"XLA_FLAGS": "--xla_gpu_graph_level=0"},
            "",
            "unknown-flag",
            "--xla_gpu_enable_command_buffer=",
        ),
        ({"XLA_FLAGS": "--xla_gpu_autotune_level=x"}, "", "bad-flag-value", "a whole number"),
        ({"XLA_FLAGS": "xla_dump_to=a"}, "", "flags-taken-for-a-file", "write --xla_dump_to"),
        ({"JAX_PLATFORMS": "gpu"}, "", "unknown-backend", "write cuda"),
        ({"JAX_ENABLE_X64": "maybe"}, "", "option-value", "JAX_ENABLE_X64"),
        ({"JAX_TRACEBACK_FILTERING": "x"}, "", "option-value", "JAX_TRACEBACK_FILTERING"),
        (
            {"XLA_PYTHON_CLIENT_ALLOCATOR": "address"},
            "c.generate_pjrt_gpu_plugin_options()",
            "allocator-value",
            "needs jaxlib 0.11.0",
        ),
        ({}, "jax.numpy.zeros(1, 'float64')", "x64-off", "follows from the defaults"),
        ({}, "jax.devices('gpu')", "no-gpu-backend", "no CUDA plugin"),
        (
            {"JAX_PLATFORMS": "cuda", "JAX_TRACEBACK_FILTERING": "off"},
            "",
            "no-gpu-backend",
            "no CUDA plugin",
        ),
        ({"JAX_PLATFORM_NAME": "gpu"}, "", "no-gpu-backend", "JAX_PLATFORM_NAME names gpu"),
        ({}, "jax.make_mesh((8,), ('x',))", "too-few-devices", "device_count=1"),
    ],
)
def test_the_log_of_a_real_failure(jax_env, variables, code, name, words):
    environment = jax_env()
    program = f"import jax; from jaxlib import xla_client as c; jax.numpy.ones(1); {code}"
    log = run(environment.python, "-c", program, env=os.environ | variables, status=None).stderr
    cause = explained(environment, log, **variables)[0]
    assert (cause["id"], cause["applies_here"]) == (name, True)
    assert words in " ".join(cause["here"])


def test_a_flag_in_the_log_is_judged_by_this_jaxlib_though_no_variable_has_it(env):
    record = env.record_package("jaxlib", "0.10.2")
    assert (
        "jaxlib 0.10.2 has no flag --xla_gpu_graph_level" in explained(env, UNKNOWN)[0]["here"][0]
    )
    record.rename(record.with_name("jaxlib-0.5.3.dist-info"))
    assert "jaxlib 0.5.3 has --xla_gpu_graph_level" in explained(env, UNKNOWN)[0]["here"][0]


def test_a_cause_that_is_not_here_is_said_to_be_so(env):
    log = "float64 is not available, and will be truncated to dtype float32"
    assert explained(env, log, JAX_ENABLE_X64="true")[0]["applies_here"] is False
    log = "DEADLINE_EXCEEDED: Barrier timed out."
    assert explained(env, log)[0]["applies_here"] is None  # a proxy is only one of its causes
    assert explained(env, log, http_proxy="http://127.0.0.1:9")[0]["applies_here"] is True
    assert explained(env, "was built using AVX instructions")[0]["applies_here"] is None


@pytest.mark.parametrize(
    "frame",
    [
        '[rank3]:   File "/x/site-packages/flax/core.py", line 3, in f',
        "\x1b[0;32mFile ~/x/site-packages/flax/core.py:3\x1b[0m",
    ],
)
def test_a_traceback_from_another_machine_names_the_library(env, frame):
    for name, version in {"jax": "0.5.3", "jaxlib": "0.5.3", "flax": "0.6.0"}.items():
        env.record_package(name, version)
    log = f"""Traceback (most recent call last):\n{frame}
      File "/x/site-packages/jax/_src/deprecations.py", line 5, in getattr
    AttributeError: module 'jax.random' has no attribute 'KeyArray'"""
    assert "flax 0.6.0 was written for another jax than 0.5.3" in explained(env, log)[0]["here"][0]


@pytest.mark.parametrize(
    "saved",
    [
        f"a\r\n{UNKNOWN}\r\n".encode("utf-16"),
        f"a\n 3: [rank3] {UNKNOWN}".replace("flag in", "\x1b[1;31mflag\x1b[0m in").encode(),
        b"\xff\xfe\0\x80\n" + UNKNOWN.upper().encode() + b"\x1b[",
        gzip.compress(f"a\n{UNKNOWN}\n{'b' * 99}".encode())[:-9],
        b"a\n" + b"Unknown " * 400_000 + UNKNOWN.encode() + b"x" * 3_000_000,
    ],
    ids=["utf-16", "coloured", "binary", "cut gzip", "one long line"],
)
def test_a_log_as_it_is_saved(env, tmp_path, saved):
    (tmp_path / "log").write_bytes(saved)
    (cause,) = env.json("explain", "--log", tmp_path / "log")["causes"]
    assert (cause["id"], cause["line"]) == ("unknown-flag", 2)
    assert "in xla_flags" in cause["message"].lower()


@given(st.integers(0, 3000), st.lists(st.integers(0, 15_500), max_size=6))
def test_where_the_chunks_end_does_not_matter(lines, cuts):
    log = (
        b"step\n" * lines
        + LINES["nccl-shared-memory"].replace(" ", "\x1b[0m ").encode()
        + b"\nend\n"
    )
    cuts = [0, *sorted([*cuts, lines * 5 + sum(cuts) % 200]), None]
    chunks = [log[start:end] for start, end in zip(cuts, cuts[1:])]  # noqa: B905, RUF007
    assert seen_in(*chunks) == [("nccl-shared-memory", lines + 1)]


def test_a_carriage_return_parts_two_messages():
    log = f"{LINES['libdevice']}\r{UNKNOWN}".encode()
    assert seen_in(log) == [("libdevice", 1), ("unknown-flag", 1)]


def test_secrets_and_control_codes_in_a_line_are_not_repeated(env):
    printed = env.cli(
        "explain", "--log", "-", input=f"{UNKNOWN} --api_key=hunter2hunter2 \x1b]0;x\x07"
    ).stdout
    assert "hunter2" not in printed
    assert "\x1b" not in printed


def test_nothing_known_a_missing_file_and_wrong_usage(env, tmp_path):
    assert (
        explained(
            env,
            "INFO: Unable to initialize backend 'rocm': module 'jaxlib.xla_extension' has no attribute 'GpuAllocatorConfig'",
            1,
        )
        == []
    )
    assert "cannot read" in env.cli("explain", "--log", tmp_path, status=1).stderr
    env.cli("explain", "--log", "-", "NPROC", status=2)


def test_lookalikes_and_damage(env, tmp_path):
    assert seen_in(b"AttributeError: module 'jaxtyping' has no attribute 'Foo'") == []
    assert seen_in(b"RESOURCE_EXHAUSTED: Out of memory allocating 4 bytes.") == [("host-memory", 1)]
    (tmp_path / "log").write_bytes(b"\x1f\x8bdamaged")
    assert "cannot unpack" in env.cli("explain", "--log", tmp_path / "log", status=1).stderr


@pytest.mark.parametrize("padding", range(6))
def test_the_quote_of_a_long_line_starts_with_a_whole_word(env, padding):
    (cause,) = explained(env, "whole " * 100 + "." * padding + " RESOURCE_EXHAUSTED: Out of memory")
    assert cause["message"].startswith("whole whole")
