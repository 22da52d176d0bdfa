import json
import os

import pytest
from support.shells import Script, without_state
from support.tools import run, tool

FLAGS = "--xla_gpu_autotune_level=0 --xla_gpu_enable_command_buffer="
WANTED = {"XLA_FLAGS": FLAGS, "JAX_ENABLE_X64": "1"}
ENV_LIST = ["PATH=/bin", "CUDA_VERSION=12.8", f"XLA_FLAGS={FLAGS}", "JAX_ENABLE_X64=1"]
SOURCES = {
    "script": """#!/bin/sh
        touch pwned  # XLA_FLAGS=--xla_no
        LEVEL=0; export XLA_FLAGS="${XLA_FLAGS:+$XLA_FLAGS }--xla_gpu_autotune_level=$LEVEL"
        XLA_FLAGS+=" \\
          --xla_gpu_enable_command_buffer=''"
        cat <<END
export JAX_DEBUG_NANS=1
END
        export NCCL_DEBUG=INFO JAX_ENABLE_X64=${JAX_ENABLE_X64:-1}; unset NCCL_DEBUG
    """,
    "pasted": f"```sh\n$ XLA_FLAGS='{FLAGS}' JAX_ENABLE_X64=1 python train.py\n```\n",
    "csh": f'setenv XLA_FLAGS "{FLAGS}"\nsetenv JAX_ENABLE_X64 1\n',
    "fish": f"set -gx XLA_FLAGS {FLAGS}\nset -x JAX_ENABLE_X64 1\n",
    "dockerfile": """FROM base AS tools
        ENV JAX_DEBUG_NANS=1
        FROM base AS first
        ARG LEVEL=0
        ENV XLA_FLAGS="--xla_gpu_autotune_level=${LEVEL}"
        FROM first
        env XLA_FLAGS="$XLA_FLAGS \\
        # a comment
            --xla_gpu_enable_command_buffer="
        ENV JAX_ENABLE_X64 1
    """,
    "docker inspect": json.dumps([{"Config": {"Env": ENV_LIST}}]),
    "skopeo inspect": json.dumps({"Name": "image", "Env": ENV_LIST}),
    "environment.yml": f"name: a\nvariables:\n  XLA_FLAGS: {FLAGS}\n  JAX_ENABLE_X64: 1\n",
}
AWKWARD = """it's "a" $(touch pwned) `b` ${C} \\ # é"""


@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-16")]
)
@pytest.mark.parametrize("kind", SOURCES)
def test_import_reads_each_kind_of_source_and_runs_nothing(env, kind, encode, tmp_path):
    (tmp_path / "source").write_bytes(encode(SOURCES[kind]))
    env.cli("import", "source", cwd=tmp_path)
    assert env.json("show")["variables"] == WANTED
    assert not (tmp_path / "pwned").exists()


@pytest.mark.parametrize("options", [[], ["--json"]])
@pytest.mark.integration
def test_import_reads_what_conda_env_config_vars_prints(env, options):
    config = [tool("conda", "conda"), "env", "config", "vars"]
    run(*config, "set", "-p", env, *ENV_LIST[2:])
    env.cli("import", "-", input=run(*config, "list", "-p", env, *options).stdout)
    assert env.json("show")["variables"] == WANTED


@pytest.mark.integration
def test_moving_from_conda_env_config_vars_leaves_no_empty_variable(env):
    conda = tool("conda", "conda")
    run(conda, "env", "config", "vars", "set", "-p", env, "JAX_ENABLE_X64=1", "OTHER=1")
    env.write("jax: {enable_x64: true}")
    assert "overrides the policy" in env.cli("check").stdout
    run(conda, "env", "config", "vars", "unset", "-p", env, "JAX_ENABLE_X64")
    assert "at each deactivation" in env.cli("check").stdout
    env.cli("init")
    script = 'eval "$("$0" shell.bash hook)"; conda activate "$1"; conda deactivate; conda activate "$1"; echo $JAX_ENABLE_X64 $OTHER'
    assert run("bash", "-c", script, conda, env).stdout == "true 1\n"


@pytest.mark.parametrize(
    ("script", "imported", "words"),
    [
        ("JAX_PLATFORMS=cpu python prepare.py", ["JAX_PLATFORMS"], "for one command"),
        ("env JAX_PLATFORMS=cpu python prepare.py", ["JAX_PLATFORMS"], "for one command"),
        ('[ -n "$D" ] &&\n  export JAX_DEBUG_NANS=1', ["JAX_DEBUG_NANS"], "under a condition"),
        ("set -q A; or set -gx OMP_NUM_THREADS 4", ["OMP_NUM_THREADS"], "under a condition"),
        (
            "export NCCL_A=1\nend_it() {\n  unset NCCL_A\n}",
            ["NCCL_A"],
            "stdin:3: this line is not carried over",
        ),
        (
            "N=8\nB=${B:---xla_dump_to=a --xla_gpu_autotune_level=${N}}\nexport XLA_FLAGS=$B",
            ["xla_dump_to", "xla_gpu_autotune_level"],
            "default of $B",
        ),
        (
            "CUDA_CACHE_PATH=/a\nTF_TOKEN_a=s\nXLA_FLAGS_BACKUP=$XLA_FLAGS\nJAX_TOOLBOX_REF=main",
            ["CUDA_CACHE_PATH"],
            "TF_TOKEN_a, XLA_FLAGS_BACKUP, JAX_TOOLBOX_REF",
        ),
        (
            "%post\n export NCCL_A=1\n%environment\n export NCCL_B=1\n setenv NCCL_C $env(HOME)/c",
            ["NCCL_B"],
            "stdin:5: NCCL_C is left out",
        ),
    ],
)
def test_import_says_where_the_policy_will_differ_from_the_script(env, script, imported, words):
    report = env.json("import", "--dry-run", "-", input=script)
    assert list(report["imported"]) == imported
    assert sum(words in finding["message"] for finding in report["findings"]) == 1


@pytest.mark.parametrize("folder", ["", "misspelt"])
def test_evaluating_a_failed_export_fails(env, folder):
    env.write("env: {LD_PRELOAD: x}")
    run(
        "sh",
        "-ec",
        'eval "$("$0" export --format sh -p "$1")"; true',
        tool("conda-xla"),
        env.prefix / folder,
        status=1,
    )


def test_import_takes_only_the_users_own_part_of_a_live_shell(env):
    env.write("gc_guard: log")
    active = env.activate(**WANTED)[0]
    assert list(env.json("import", env=active)["imported"]) == [
        "JAX_ENABLE_X64",
        "xla_gpu_autotune_level",
        "xla_gpu_enable_command_buffer",
    ]


def test_import_names_what_it_cannot_carry_over(env):
    script = """
        export OMP_NUM_THREADS=$(nproc) LD_PRELOAD=x
        export XLA_FLAGS="--xla_dump_to=$SCRATCH/a --xla_tpu_a=1 stray --xla_gpu_autotune_level=1"
        if true; then export NCCL_DEBUG=INFO; fi
    """
    env.cli("import", "--strict", "-", input=script, status=1)
    printed = env.cli("import", "--dry-run", "-", input=script)
    assert not env.policy.exists()
    assert '+  xla_dump_to: "${SCRATCH}/a"' in printed.stdout
    for words in (
        "stdin:2: OMP_NUM_THREADS",
        "LD_PRELOAD",
        "LIBTPU_INIT_ARGS",
        "stray",
        "never read it",
        "under a condition",
    ):
        assert words in printed.stderr


@pytest.mark.parametrize(
    "text",
    [
        '{"Env": [',
        "",
        "echo 'unclosed",
        "variables: [a]",
        "\0\1\2",
        "x" * (2**20 + 1),
        "".join(f"NCCL_{n}=1\n" for n in range(501)),
    ],
    ids=range(7),
)
def test_a_failed_import_leaves_the_policy_as_it_was(env, text):
    env.write("# mine\n")
    assert "error: " in env.cli("import", "-", input=text, status=1).stderr
    assert env.policy.read_text() == "# mine\n"


@pytest.fixture
def awkward(env):
    env.write(
        f"xla_flags: [--xla_gpu_autotune_level=0]\nenv:\n  NCCL_A: |-\n    {AWKWARD.replace('$', '$$')}\n"
    )
    return env


@pytest.mark.parametrize(
    ("shell", "name"),
    [("dash", "sh"), ("fish", "fish"), ("tcsh", "csh"), ("pwsh", "powershell")],
)
@pytest.mark.integration
def test_export_for_a_shell(awkward, shell, name, tmp_path):
    script = Script(shell, tmp_path)
    script.add(awkward.cli("export", "--format", name, env={"XLA_FLAGS": "--xla_dump_to=a"}).stdout)
    script.report("after")
    flags = "--xla_gpu_autotune_level=0 --xla_dump_to=a"
    assert without_state(script.run()[0]["after"]) == {"XLA_FLAGS": flags, "NCCL_A": AWKWARD}


def test_export_twice_in_a_shell_equals_once(awkward):
    script = 'for _ in 1 2; do eval "$("$0" export --format sh -p "$1")"; done; echo "$XLA_FLAGS"'
    assert (
        run("sh", "-c", script, tool("conda-xla"), awkward, env=os.environ).stdout
        == "--xla_gpu_autotune_level=0\n"
    )


def test_export_for_an_image_leaves_out_the_callers_values(awkward):
    text = awkward.cli(
        "export", "--format", "dockerfile", env={"NCCL_A": "mine", "XLA_FLAGS": "--mine"}
    ).stdout
    assert (
        text
        == 'ENV XLA_FLAGS="--xla_gpu_autotune_level=0"\n'
        + r'''ENV NCCL_A="it's \"a\" \$(touch pwned) `b` \${C} \\ # é"'''
        + "\n"
    )


def test_a_line_break_cannot_add_a_variable(env):
    env.write('env: {NCCL_A: "a\\nCONDA_XLA_END\\nPATH=x"}')
    github = env.cli("export", "--format", "github").stdout
    assert github.startswith(
        "NCCL_A<<CONDA_XLA_END_\na\nCONDA_XLA_END\nPATH=x\nCONDA_XLA_END_\nCONDA_XLA_STATE="
    )
    assert env.cli("export", "--format", "dockerfile", status=1).stdout == ""
    assert json.loads(env.cli("export", "--format", "json").stdout) == {
        "NCCL_A": "a\nCONDA_XLA_END\nPATH=x"
    }
