"""`./dev test-gpu` runs these on a machine with an NVIDIA card. CI has none."""

import pytest
from support import environments

pytestmark = pytest.mark.gpu


def examine(tmp_path, release, policy, *checks, status):
    environment = environments.with_jax(tmp_path / "env", release)
    environment.write(policy)
    report = environment.json("doctor", "--require-gpu", *checks, status=status)
    return {check["id"]: check for check in report["checks"]}


@pytest.mark.parametrize("release", ["gpu", "gpu-0.5.3"])
def test_the_presets_make_a_healthy_environment(release, tmp_path):
    checks = examine(tmp_path, release, "presets: [deterministic, dali, full-float32]", status=0)
    for name in ("indexing", "graph-capture", "determinism", "precision", "linalg", "convolution"):
        assert checks[name]["status"] == "pass"
        assert not checks[name]["device"].startswith("cpu")


def test_the_scatter_bug_is_caught_and_cured(tmp_path):
    policy = "xla_flags: {xla_gpu_deterministic_ops: true}"
    found = examine(tmp_path, "gpu-0.5.3", policy, "indexing", status=1)["indexing"]
    assert found["problems"][0]["got"] == "[0, 2, 0, 0]"
    assert "scatter_determinism_expander" in [one["after_pass"] for one in found["problems"]]
    assert found["cure"]["settings"] == {"xla_gpu_enable_scatter_determinism_expander": "false"}


def test_synchronising_the_device_breaks_capture(tmp_path):
    found = examine(tmp_path, "gpu", "", "graph-capture", status=0)["graph-capture"]
    assert found["status"] == "pass"
    assert "synchronises the device breaks their capture" in found["summary"]
