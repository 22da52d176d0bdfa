import json
import os
import signal
import sys

import pytest
from support import environments
from support.tools import ROOT, run, tool

from conda_xla_env.cli.main import VERBS, main
from conda_xla_env.policy.load import load_preset, preset_names

CLI = [sys.executable, "-m", "conda_xla_env"]


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_has_help_is_documented_and_gives_json_on_wrong_usage(verb):
    options = {
        word.strip("[],.")
        for word in run(*CLI, verb, "--help").stdout.split()
        if word.startswith("--")
    }
    reference = (ROOT / "docs/commands.md").read_text()
    assert [
        option for option in options - {"--help"} if option.partition("=")[0] not in reference
    ] == []
    assert (
        json.loads(run(*CLI, verb, "--json", "-n", status=2).stdout)["findings"][0]["code"]
        == "usage"
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "name a command"),
        (["shwo"], "did you mean show?"),
        (["show", "-p", "/tmp/no/such"], "is not an environment"),
        (["show", "-n", "nowhere"], "no conda environment is named 'nowhere'"),
        (["run"], "no command to run"),
        (["set", "gc_guard"], "is not NAME=VALUE"),
        (["init", "--preset", "dlai"], "did you mean dali?"),
    ],
)
def test_wrong_usage_exits_2_with_one_line(arguments, words):
    done = run(*CLI, *arguments, status=2)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert words in done.stderr


def test_the_default_target_is_the_innermost_environment(env, tmp_path):
    venv = environments.venv(tmp_path / "venv")
    for inner, outer in ((venv, env), (env, venv)):
        variables = {
            "VIRTUAL_ENV": str(venv),
            "CONDA_PREFIX": str(env),
            "PATH": f"{inner}/bin:{outer}/bin",
        }
        assert json.loads(run(*CLI, "show", "--json", env=os.environ | variables).stdout)[
            "prefix"
        ] == str(inner)
    assert (
        json.loads(run(*CLI, "show", "--json", env=os.environ | {"CONDA_PREFIX": ""}).stdout)[
            "prefix"
        ]
        == sys.prefix
    )


def test_init_is_repeatable_and_remove_leaves_only_the_policy(env):
    assert len(env.json("init", "--preset", "dali")["changed"]) == 8
    assert env.json("init", "--preset", "dali")["changed"] == []
    assert env.policy.read_text().endswith("version: 1\npresets: [dali]\n")
    env.cli("init", "--remove")
    assert sorted(path.name for path in env.prefix.rglob("*")) == [
        "conda-meta",
        "etc",
        "history",
        "policy.yaml",
        "xla",
    ]


def test_init_that_cannot_write_leaves_nothing_behind(env):
    (env.prefix / "etc/conda").mkdir(parents=True)
    (env.prefix / "etc/conda/deactivate.d").touch()
    assert "nothing was changed" in env.cli("init", status=1).stderr
    assert [path.name for path in (env.prefix / "etc").rglob("*") if path.is_file()] == [
        "deactivate.d"
    ]


def test_set_takes_every_kind_of_name_and_unset_takes_it_back(env):
    words = [
        "--xla_dump_hlo_as_text",
        "--xla_gpu_autotune_level=1e1",
        "enable_x64=on",
        "gc_guard=LOG",
        "CUDA_VISIBLE_DEVICES=0,1",
        "xla_dump_to=$S/a",
    ]
    env.cli("set", *words)
    assert env.json("show", env={"S": "/s"})["variables"] == {
        "XLA_FLAGS": "--xla_dump_hlo_as_text=true --xla_gpu_autotune_level=10 --xla_dump_to=/s/a",
        "JAX_ENABLE_X64": "true",
        "JAX_ARRAY_GARBAGE_COLLECTION_GUARD": "log",
        "CUDA_VISIBLE_DEVICES": "0,1",
    }
    env.cli("unset", *words)
    assert env.json("show")["settings"] == []


@pytest.mark.parametrize(
    ("word", "words"),
    [
        ("xla_gpu_autotune_levl=1", "did you mean --xla_gpu_autotune_level?"),
        ("xla_gpu_autotune_level=high", "write a whole number"),
        ("gc_guard=loud", "allow, log, fatal"),
        ("jax_cuda_visible_devices=0", "never reads"),
        ("jax_enable_x46=1", "did you mean JAX_ENABLE_X64?"),
        ("PATH=/bin", "may not set PATH"),
        ("xla_dump_to=${A", "malformed"),
        ("--xla_dump_to=/a --xla_dump_hlo_as_text", "several flags in one"),
        ("xla_dump_to=\udcff", "valid UTF-8"),
    ],
)
def test_one_bad_setting_stops_the_whole_set(env, word, words):
    env.write("# mine\n")
    assert words in env.cli("set", "NCCL_DEBUG=INFO", word, status=1).stderr
    assert env.policy.read_text() == "# mine\n"


def test_set_chooses_the_layer_and_show_says_what_overrode_what(env, home):
    env.record_package("jaxlib", "0.10.2")
    env.cli("set", "--site", "xla_gpu_autotune_level=1", "enable_x64=1", umask=0o077)
    assert (home / "site/conda-xla-env/policy.yaml").stat().st_mode & 0o777 == 0o644
    env.cli("set", "--user", "xla_gpu_autotune_level=2")
    assert "is withheld" in env.cli("set", "xla_gpu_graph_level=0").stderr
    shown = env.json("show", env={"JAX_ENABLE_X64": "0", "XLA_FLAGS": "--xla_dump_to=a"})
    level, x64, graphs = shown["settings"]
    assert (level["value"], level["file"], level["line"]) == (
        "2",
        str(home / ".config/conda-xla-env/policy.yaml"),
        14,
    )
    assert [(loser["layer"], loser["value"]) for loser in level["overrode"]] == [("site", "1")]
    assert (x64["status"], graphs["status"]) == ("yielded", "withheld")
    assert shown["variables"] == {
        "XLA_FLAGS": "--xla_gpu_autotune_level=2 --xla_dump_to=a",
        "JAX_ENABLE_X64": "0",
    }
    assert [source["status"] for source in shown["searched"]] == ["read", "read", "absent", "read"]
    assert "overrides 1 from" in env.cli("show").stdout


def test_set_says_when_its_value_will_not_be_used(env):
    env.write("rules: [{gc_guard: fatal}]")
    assert "policy.yaml:1:10 also sets" in env.cli("set", "gc_guard=log").stderr
    assert "your own value" in env.cli("set", "NCCL_A=1", env={"NCCL_A": "2"}).stderr


def test_unset_says_what_still_sets_it(env):
    env.cli("preset", "add", "dali")
    assert (
        "still set by the preset dali" in env.cli("unset", "xla_gpu_enable_command_buffer").stderr
    )
    env.cli("set", "xla_gpu_enable_command_buffer=null")
    assert env.json("show")["variables"] == {}
    assert env.json("preset", "remove", "dali")["presets"] == []


def test_run_passes_status_signals_and_the_target(env):
    env.write("jax: {enable_x64: true}")
    script = 'echo "$JAX_ENABLE_X64 $XLA_FLAGS $CONDA_PREFIX ${PATH%%:*}"; yes | head -0; exit 7'
    done = env.cli("run", "--preset", "dali", "--", "sh", "-c", script, status=7)
    assert (done.stdout, done.stderr) == (
        f"true --xla_gpu_enable_command_buffer= {env} {env}/bin\n",
        "",
    )
    env.cli("run", "--", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    assert "cannot run 'nope'" in env.cli("run", "--", "nope", status=127).stderr


def test_run_undoes_another_environments_state(env, tmp_path):
    other = environments.empty_conda(tmp_path / "other")
    other.write("xla_flags: [--xla_dump_to=a]")
    env.cli("run", "--", "printenv", "XLA_FLAGS", env=other.activate()[0], status=1)


def test_a_job_fails_closed(env):
    env.record_package("jaxlib", "0.10.2")
    assert (
        env.cli("run", "--", "echo", "ran", env={"CONDA_XLA_POLICY": "/missing"}, status=1).stdout
        == ""
    )
    env.write("xla_flags: {xla_gpu_graph_level: 0}")
    assert env.cli("run", "--", "echo", "ran").stdout == "ran\n"
    assert env.cli("run", "--strict", "--", "echo", "ran", status=1).stdout == ""


def test_a_record_has_the_settings_and_no_secrets(env, tmp_path):
    env.record_package("jaxlib", "0.10.2")
    env.write("jax: {enable_x64: true}")
    env.cli("run", "--record", tmp_path / "run.json", "--", "true", env={"TF_TOKEN_host": "secret"})
    record = json.loads((tmp_path / "run.json").read_text())
    assert (record["variables"], record["versions"]["jaxlib"]) == (
        {"JAX_ENABLE_X64": "true"},
        "0.10.2",
    )


def test_explain_keeps_the_kinds_of_evidence_apart(env):
    flag = env.json("explain", "--xla_gpu_enable_scatter_determinism_expander=false")
    assert flag["defaults"][0] == {"from": "0.4.36", "to": "0.7.1", "default": "true"}
    assert list(flag["issues"][0]["evidence"]) == [
        "reported",
        "reproduced without a card",
        "inferred",
    ]
    assert env.json("explain", "graph_level")["replacement"] == "xla_gpu_enable_command_buffer"
    assert "xla_gpu_deterministic_ops" in env.json("explain", "determin")["matches"]
    assert "one of allow, log, fatal" in env.cli("explain", "gc_guard").stdout
    assert "did you mean" in env.cli("explain", "xla_gpu_detreministic_ops", status=1).stderr


@pytest.mark.parametrize(
    ("name", "words"), [("xla_cpu_max_isa", "ISA"), ("numpy_rank_promotion", "broadcasting")]
)
def test_explain_shows_the_installed_releases_own_help(jax_env, name, words):
    assert words in jax_env("0.5.3").json("explain", name)["description"]


def test_every_setting_of_a_preset_has_a_reason_and_a_source(env):
    listed = env.json("preset", "list")["presets"]
    assert {"deterministic", "dali", "shared-gpu", "debug", "alphafold3"} <= {
        preset["name"] for preset in listed
    }
    assert all(preset["summary"] for preset in listed)
    settings = [
        s for name in preset_names() for rule in load_preset(name).rules for s in rule.settings
    ]
    assert all(setting.reason and setting.source.startswith("https://") for setting in settings)


def test_the_preset_reference_is_up_to_date(env):
    env.cli("preset", "show", "--update", ROOT / "docs/presets.md", "--check")


def test_a_marked_block_is_rewritten_and_checked_and_values_stay_text(env, tmp_path):
    env.write("rules: [{reason: '<b>*why*</b> | x', env: {NCCL_A: 'a|`b`'}}]")
    readme = tmp_path / "README.md"
    readme.write_bytes(
        b"before\r\n<!-- conda-xla:begin -->\r\nold\r\n<!-- conda-xla:end -->\r\nafter"
    )
    assert "is stale" in env.cli("show", "--update", readme, "--check", status=1).stderr
    env.cli("show", "--update", readme)
    env.cli("show", "--update", readme, "--check")
    lines = readme.read_bytes().decode().split("\r\n")
    assert (lines[0], lines[-1]) == ("before", "after")
    assert (
        lines[4]
        == r"| `NCCL_A` | `` a\|`b` `` | \<b\>\*why\*\</b\> \| x | environment, policy.yaml:1 |"
    )


@pytest.mark.parametrize(
    ("shell", "script"),
    [
        (
            "bash",
            'eval "$(conda-xla completion bash)"; COMP_WORDS=(conda-xla doctor gc); COMP_CWORD=2; _conda_xla; echo "${COMPREPLY[@]}"',
        ),
        ("fish", "conda-xla completion fish | source; complete -C 'conda-xla doctor gc'"),
        (
            "zsh",
            'compdef() { :; }; compadd() { echo ${(P)2}; }; eval "$(conda-xla completion zsh)"; words=(conda-xla doctor gc); CURRENT=3; _conda_xla',
        ),
    ],
)
@pytest.mark.integration
def test_completion(shell, script):
    environ = os.environ | {"PATH": f"{sys.prefix}/bin:/usr/bin:/bin"}
    assert run(tool(shell), "-c", script, env=environ).stdout.strip() == "gc-guard"


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize("option", ["--usr", "--dry_run", "-x", "--layer=user"])
def test_an_unknown_option_is_a_usage_error_and_changes_nothing(env, verb, option, capsys):
    before = env.write("gc_guard: log\n").read_text()
    words = {
        "set": ["gc_guard=fatal"],
        "unset": ["gc_guard"],
        "explain": ["gc_guard"],
        "preset": ["add", "dali"],
        "import": ["--flags=--xla_dump_to=a"],
        "completion": ["bash"],
        **{name: ["--", "false"] for name in ("run", "bisect", "cycles")},
    }
    assert main([verb, "-p", str(env), option, *words.get(verb, [])]) == 2
    assert option in capsys.readouterr().err
    assert env.policy.read_text() == before


def test_a_misspelt_option_gets_a_suggestion_and_a_pasted_flag_is_none(env):
    assert "did you mean --user?" in env.cli("unset", "--usr", "gc_guard", status=2).stderr
    assert env.json("set", "--force", "--my_flag=1")["set"] == {"my_flag": "1"}
    assert env.json("explain", "--graph_level")["name"] == "xla_gpu_graph_level"


def test_the_advice_for_a_policy_that_cannot_be_written_beats_that_policy(env, tmp_path):
    env.write("gc_guard: log")
    (env.policy.parent / ".policy.yaml.lock").mkdir()  # unlike a mode, this also stops root
    (finding,) = env.json("set", "gc_guard=fatal", status=1)["findings"]
    assert "CONDA_XLA_POLICY" in finding["remedy"]
    assert "--user" not in finding["message"]
    (tmp_path / "mine.yaml").write_text("gc_guard: fatal")
    shown = env.json("show", env={"CONDA_XLA_POLICY": str(tmp_path / "mine.yaml")})
    assert list(shown["variables"].values()) == ["fatal"]


@pytest.mark.parametrize(
    ("folder", "variables", "command"),
    [
        (".pixi/envs/default", {}, "pixi shell\n"),
        (".pixi/envs/gpu", {}, "pixi shell -e gpu\n"),
        ("envs/train", {}, "conda activate train\n"),
        ("envs/train", {"MAMBA_EXE": "/bin/micromamba"}, "micromamba activate train\n"),
    ],
)
def test_advice_to_activate_names_the_environments_own_tool(tmp_path, folder, variables, command):
    environment = environments.empty_conda(tmp_path / folder)
    environment.cli("init")
    active = {"CONDA_PREFIX": str(environment), **variables}
    assert environment.cli("set", "gc_guard=log", env=active).stdout.endswith(command)


def test_a_record_has_a_setting_whose_name_only_looks_secret(env, tmp_path):
    variables = {"JAX_DEBUG_KEY_REUSE": "true", "NCCL_API_KEY": "hunter2"}
    env.cli("run", "--record", tmp_path / "run.json", "--", "true", env=variables)
    recorded = json.loads((tmp_path / "run.json").read_text())["variables"]
    assert recorded["JAX_DEBUG_KEY_REUSE"] == "true"
    assert recorded["NCCL_API_KEY"].startswith("<hidden")


def test_a_value_that_looks_like_our_advice_is_shown_as_it_is(env, monkeypatch, tmp_path, capsys):
    (tmp_path / "condabin").mkdir()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    env.write("env: {NCCL_A: '`conda-xla x` is withheld: y'}")
    assert main(["show", "-p", str(env)]) == 0
    assert "NCCL_A=`conda-xla x` is withheld: y\n" in capsys.readouterr().out


def test_unset_names_a_rule_that_does_not_apply_here(env):
    env.write("rules:\n  - when: {gpu: true}\n    env: {NCCL_DEBUG: INFO}\n")
    assert "policy.yaml:3:11 sets NCCL_DEBUG" in env.cli("unset", "NCCL_DEBUG").stderr
