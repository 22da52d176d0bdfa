import os
import shutil
import subprocess
import sys

import pytest
from support.hardware import driver_with
from support.tools import ROOT, run, tool

from conda_xla_env.activation import cache
from conda_xla_env.activation.compile import compile_and_cache
from conda_xla_env.environment import gpus

LAUNCHER = ROOT / "conda_xla_env/launch.py"
POLICY = """
    xla_flags: {xla_dump_to: $SCRATCH}
    rules: [{when: {package: extra}, xla_flags: {xla_gpu_autotune_level: 0}}]
"""


@pytest.fixture
def warm(env):
    env.record_package("jaxlib", "0.5.3")
    env.write(POLICY)
    assert flags(env) == "--xla_dump_to=/a"
    return env


def flags(env, **variables):
    seen, printed = env.activate(**{"SCRATCH": "/a", **variables})
    assert printed == ""
    return seen["XLA_FLAGS"]


def imports(*arguments):
    environ = {**os.environ, "SCRATCH": "/a", "XLA_FLAGS": "--xla_dump_hlo_as_text"}
    log = run(sys.executable, "-I", "-S", "-v", *arguments, env=environ).stderr
    return {line.split("'")[1] for line in log.splitlines() if line.startswith("import '")}


def test_a_warm_activation_imports_only_os_and_compiled_in_modules(warm):
    extra = imports(LAUNCHER, "activate", "sh", warm) - imports("-c", "import os")
    assert "conda_xla_env.activation.cache" in extra
    assert {name for name in extra if not name.startswith("conda_xla_env")} <= {
        *sys.builtin_module_names
    }


def test_names_expand_after_the_cache(warm):
    assert flags(warm, SCRATCH="/b") == "--xla_dump_to=/b"


def test_an_edit_is_seen_even_with_the_same_size_and_time(warm):
    before = warm.policy.stat()
    warm.policy.write_text(warm.policy.read_text().replace("$SCRATCH", "/changed"))
    os.utime(warm.policy, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert flags(warm) == "--xla_dump_to=/changed"


@pytest.mark.parametrize(
    "change",
    [
        lambda env: env.record_package("extra", "1"),
        lambda env: (env.prefix / "conda-meta/extra-1-0.json").touch(),
        lambda env: env.write("xla_flags: {xla_gpu_autotune_level: 0}", "policy.d/a.yaml"),
    ],
)
def test_an_install_is_seen(warm, change):
    change(warm)
    assert "--xla_gpu_autotune_level=0" in flags(warm)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: data.replace(b"xla_dump_to", b"xla_dump_tx"),
    ],
)
def test_a_damaged_entry_only_costs_time(warm, home, damage):
    (entry,) = home.glob(".cache/conda-xla-env/policy-*")
    entry.write_bytes(damage(entry.read_bytes()))
    assert flags(warm) == "--xla_dump_to=/a"


@pytest.mark.parametrize("folder", ["/proc/nowhere", "/dev/null"])
def test_a_cache_that_cannot_be_written_only_costs_time(warm, folder):
    assert flags(warm, XDG_CACHE_HOME=folder) == "--xla_dump_to=/a"


def test_with_no_policy_nothing_is_written(env, home):
    assert env.activate() == ({}, "")
    assert list(home.iterdir()) == []


def test_gpu_facts_are_kept_for_each_host_and_device_set(env, monkeypatch):
    env.write("rules: [{when: {gpu: true}, env: {XLA_A: a}}]")
    monkeypatch.setattr(gpus, "read_nvml", lambda: driver_with("9.0"))

    def slot(**variables):
        return cache.PolicyCache(str(env), {**os.environ, **variables})

    compile_and_cache(slot())
    assert slot(CUDA_VISIBLE_DEVICES="").read() is None
    compile_and_cache(slot(CUDA_VISIBLE_DEVICES=""))
    entries = slot().read(), slot(CUDA_VISIBLE_DEVICES="").read()
    assert [len(entry.policy.settings) for entry in entries] == [1, 0]
    elsewhere = os.uname_result(("Linux", "elsewhere", "", "", ""))
    monkeypatch.setattr(os, "uname", lambda: elsewhere)
    assert slot().read() is None


def test_64_shells_at_once_on_a_cold_cache_all_get_their_values(env, home):
    env.write(POLICY)
    env.cli("init")
    script = 'read -r _; . "$CONDA_PREFIX/etc/conda/activate.d/conda-xla-env-init.sh"; printenv XLA_FLAGS'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    environ = {**os.environ, "CONDA_PREFIX": str(env)}
    shells = [
        subprocess.Popen([tool("dash"), "-c", script], env=environ | {"SCRATCH": f"/{n}"}, **pipes)
        for n in range(64)
    ]
    shutil.rmtree(home / ".cache")
    for shell in shells:
        shell.stdin.close()
    assert [shell.stdout.read() for shell in shells] == [
        b"--xla_dump_to=/%d\n" % n for n in range(64)
    ]
    assert [shell.wait() for shell in shells] == [0] * 64
    assert len(list(home.glob(".cache/conda-xla-env/policy-*"))) == 1
