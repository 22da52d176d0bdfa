"""`./dev test-gpu` runs these on a machine with an NVIDIA card. CI has none.

`./dev test-gpu --installed` tests the JAX of the active Python instead, and needs no network.
"""

import os
import sys

import pytest
from support import environments
from support.programs import PROGRAMS, Report

pytestmark = pytest.mark.gpu
USES_INSTALLED = "CONDA_XLA_TEST_INSTALLED" in os.environ
RELEASES = ["installed"] if USES_INSTALLED else ["gpu", "gpu-0.5.3"]
# conftest.py empties os.environ, and a GPU machine may need these.
MACHINE = {
    n: v
    for n, v in os.environ.items()
    if n in ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES")
}


def environment_with(tmp_path, release, policy):
    (tmp_path / "policy.yaml").write_text(policy)
    os.environ.update(MACHINE, CONDA_XLA_POLICY=str(tmp_path / "policy.yaml"))
    if release == "installed":
        return environments.Environment(sys.prefix)
    return environments.with_jax(tmp_path / "env", release)


def examine(tmp_path, release, policy, *checks, status):
    environment = environment_with(tmp_path, release, policy)
    report = environment.json("doctor", "--require-gpu", *checks, status=status)
    return {check["id"]: check for check in report["checks"]}


@pytest.mark.parametrize("release", RELEASES)
def test_the_presets_make_a_healthy_environment(release, tmp_path):
    checks = examine(tmp_path, release, "presets: [deterministic, dali, full-float32]", status=0)
    for name in (
        "indexing",
        "graph-capture",
        "determinism",
        "precision",
        "arithmetic",
        "linalg",
        "convolution",
    ):
        assert checks[name]["status"] == "pass"
        assert not checks[name]["device"].startswith("cpu")


@pytest.mark.skipif(USES_INSTALLED, reason="it needs jax 0.5.3")
def test_the_scatter_bug_is_caught_and_cured(tmp_path):
    policy = "xla_flags: {xla_gpu_deterministic_ops: true}"
    found = examine(tmp_path, "gpu-0.5.3", policy, "indexing", status=1)["indexing"]
    assert found["problems"][0]["got"] == "[0, 2, 0, 0]"
    assert "scatter_determinism_expander" in [one["after_pass"] for one in found["problems"]]
    assert found["cure"]["settings"] == {"xla_gpu_enable_scatter_determinism_expander": "false"}


def test_synchronising_the_device_breaks_capture(tmp_path):
    found = examine(tmp_path, RELEASES[0], "", "graph-capture", status=0)["graph-capture"]
    assert found["status"] == "pass"
    assert "synchronises the device breaks their capture" in found["summary"]


@pytest.mark.parametrize("release", RELEASES)
def test_the_predicted_peak_is_close_below_the_cards_own(release, tmp_path):
    environment = environment_with(tmp_path, release, "")
    command = ["--", environment.python, PROGRAMS / "attention.py", "4", "2048"]
    report = Report(environment, "program-memory", "--compile-only", *command)
    predicted = report.program["peak_bytes"]
    measured = int(environment.cli("run", *command).stdout.split()[-1])
    print(f"predicted {predicted:,} bytes, and the card used {measured:,}")
    # Autotuning takes memory too, and the prediction does not count that.
    assert 0.5 * measured <= predicted <= 1.05 * measured
