import os
from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import environments
from support.plans import applied, effective, only_message

from conda_xla_env.activation.cache import PolicyCache
from conda_xla_env.activation.compile import compile_and_cache
from conda_xla_env.common.wildcards import matches

POLICY = """\
env: {NCCL_A: project, NCCL_B: project}
profiles:
  Debug: {presets: [shared-gpu], env: {NCCL_A: debug}}
  big: {env: {NCCL_B: big}}
"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "pyproject.toml").touch()
    (folder / "xla.yaml").write_text(POLICY)
    return folder


@pytest.fixture
def inside(project):
    return environments.empty_conda(project / "env")


@pytest.mark.parametrize("place", [".venv", "envs/gpu", ".pixi/envs/default"])
def test_the_file_is_found_from_the_prefix_between_packages_and_the_environment(project, place):
    environment = environments.empty_conda(project / place)
    environment.write("env: {NCCL_A: package, NCCL_C: package}", "policy.d/a.yaml")
    expected = {"NCCL_A": "project", "NCCL_B": "own", "NCCL_C": "package"}
    assert applied(environment, "env: {NCCL_B: own}") == expected


def test_nothing_is_found_from_the_current_folder_a_conda_root_or_an_outer_project(project, env):
    assert env.json("show", cwd=project)["settings"] == []
    (project / "conda/condabin").mkdir(parents=True)
    assert applied(environments.empty_conda(project / "conda/envs/a")) == {}
    nested = environments.empty_conda(project / "other/.venv")
    (project / "other/setup.py").touch()
    assert applied(nested) == {}


def test_what_is_not_read_is_named(project, inside):
    (project / "pyproject.toml").write_text("[project]\n\n[tool.conda-xla]\npresets = []\n")
    assert "pyproject.toml:3:1: [tool.conda-xla] is not read" in inside.cli("check").stdout
    (project / "pyproject.toml").unlink()
    assert applied(inside) == {}
    assert "xla.yaml:1:1: this file is not read" in inside.cli("check", "--strict", status=1).stdout


def test_a_strangers_file_is_refused_until_it_is_linked(project, inside, monkeypatch):
    if os.geteuid() == 0:
        os.chown(project / "xla.yaml", 12345, -1)
    else:
        stat = os.stat
        theirs = lambda found: os.stat_result((*found[:4], 12345, *found[5:]))  # noqa: E731
        monkeypatch.setattr(
            os,
            "stat",
            lambda p, **k: theirs(stat(p)) if str(p).endswith("xla.yaml") else stat(p, **k),
        )
    assert "another user owns this file" in only_message(effective(inside))
    inside.cli("init", "--project", project)
    assert "another user" not in str(effective(inside).findings)


def test_a_link_is_recorded_and_a_file_that_has_gone_stops_only_jobs(env, tmp_path):
    (tmp_path / "work").mkdir()
    env.cli("init", "--project", "--preset", "dali", cwd=tmp_path / "work")
    assert "program_flags: merge" in (tmp_path / "work/xla.yaml").read_text()
    assert env.activate()[0]["XLA_FLAGS"] == "--xla_gpu_enable_command_buffer="
    assert not env.policy.exists()
    (tmp_path / "work/xla.yaml").unlink()
    assert "warning" in env.activate()[1]
    assert [f["code"] for f in env.json("check")["findings"]] == ["missing-project"]
    assert env.cli("run", "--", "echo", "ran", status=1).stdout == ""
    assert "project file is gone" in env.cli("set", "NCCL_A=1", status=1).stderr


def test_edits_go_to_the_project_unless_local(project, inside):
    inside.cli("set", "NCCL_C=1")
    inside.cli("preset", "add", "dali")
    inside.cli("import", "--flags=--xla_dump_to=a")
    inside.cli("unset", "NCCL_B")
    assert not inside.policy.exists()
    inside.cli("set", "--local", "NCCL_C=2")
    layers = {s["name"]: s["layer"] for s in inside.json("show")["settings"]}
    assert layers == dict.fromkeys(
        ["NCCL_A", "xla_gpu_enable_command_buffer", "xla_dump_to"], "project"
    ) | {"NCCL_C": "environment"}


def test_profiles_are_chosen_by_variable_or_option_and_add_up(inside):
    assert applied(inside, CONDA_XLA_PROFILE="DEBUG,big") == {
        "NCCL_A": "debug",
        "NCCL_B": "big",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    command = ["--", "printenv", "NCCL_A", "CONDA_XLA_PROFILE"]
    assert (
        inside.cli("run", "--profile", "debug", *command, env={"CONDA_XLA_PROFILE": "big"}).stdout
        == "debug\ndebug\n"
    )
    assert (
        "export CONDA_XLA_PROFILE='big'"
        in inside.cli("export", "--format=sh", "--profile=big").stdout
    )


@pytest.mark.parametrize("verb", ["run", "bisect", "cycles"])
def test_an_unknown_profile_lists_the_known_ones_and_refuses_a_job(inside, verb):
    done = inside.cli(verb, "--profile", "dbug", "--", "echo", "ran", status=1)
    assert (done.stdout, "choose from big, debug" in done.stderr) == ("", True)


def test_one_off_jobs(inside, tmp_path):
    (tmp_path / "job.yaml").write_text("env: {NCCL_A: job, NCCL_B: job}")
    options = ["--policy", "job.yaml", "--set", "NCCL_B=set", "--set=enable_x64=on"]
    done = inside.cli(
        "run", *options, "--", "printenv", "NCCL_A", "NCCL_B", "JAX_ENABLE_X64", cwd=tmp_path
    )
    assert (done.stdout, done.stderr) == ("job\nset\ntrue\n", "")
    assert (
        "your own value"
        in inside.cli("run", "--set=NCCL_B=1", "--", "true", env={"NCCL_B": "2"}).stderr
    )
    inside.cli("run", "--set", "xla_nope=1", "--", "true", status=1)


def test_set_can_enforce_and_give_a_reason_and_unset_takes_both_out(env):
    env.write("# mine\n")
    env.cli(
        "set", "--enforce", "--reason", "the fabric: “EFA”", "FI_PROVIDER=efa", "KERAS_BACKEND=jax"
    )
    shown = env.json("show", env={"FI_PROVIDER": "tcp"})
    assert shown["variables"] == {"FI_PROVIDER": "efa", "KERAS_BACKEND": "jax"}
    assert {(s["reason"], s["enforced"]) for s in shown["settings"]} == {
        ("the fabric: “EFA”", True)
    }
    env.cli("unset", "FI_PROVIDER")
    assert "FI_PROVIDER" not in env.policy.read_text()


def test_no_profile_host_variable_or_other_project_gets_a_stale_entry(env, project, tmp_path):
    host = os.uname().nodename
    (project / "xla.yaml").write_text(f"""{POLICY}rules:
        - {{when: {{hostname: "{host[0].upper()}*", env: {{PART: [mi3??, b]}}}}, env: {{NCCL_A: amd}}}}
        - {{when: {{hostname: "not-{host}"}}, env: {{NCCL_A: elsewhere}}}}""")
    env.cli("init", "--project", project)
    for _ in range(2):
        cases = [{}, {"PART": "mi300"}, {"PART": "a100"}, {"CONDA_XLA_PROFILE": "debug"}]
        assert [env.activate(**case)[0]["NCCL_A"] for case in cases] == [
            "project",
            "amd",
            "project",
            "debug",
        ]
    (tmp_path / "xla.yaml").write_text("env: {NCCL_A: other}")
    env.cli("init", "--project", tmp_path)
    assert env.activate()[0]["NCCL_A"] == "other"


def test_another_host_gets_its_own_entry(env, monkeypatch):
    env.write("rules: [{when: {hostname: 'login*'}, env: {NCCL_A: a}}]")
    counts = []
    for host in ("login1.site", "node7", "login2", "node8"):
        monkeypatch.setattr(
            os, "uname", lambda host=host: os.uname_result(("Linux", host, "", "", ""))
        )
        cache = PolicyCache(str(env), os.environ)
        entry = cache.read()
        counts.append(
            (entry is not None, len((entry.policy if entry else compile_and_cache(cache)).settings))
        )
    assert counts == [(False, 1), (False, 0), (True, 1), (True, 0)]


@given(st.text("ab", max_size=6), st.text("ab*?", max_size=5))
def test_wildcards_mean_what_fnmatchs_do(text, pattern):
    assert matches(text, pattern) == fnmatchcase(text, pattern)
