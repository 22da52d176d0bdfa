"""Each format gives what its real tool would, and whatever is left out is named."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conda_xla_env.flags.knowledge import Knowledge
from conda_xla_env.importer import formats
from conda_xla_env.importer.convert import Converter
from conda_xla_env.policy.model import PolicyError

JAXLIB, JAX = (Knowledge(package, "0.10.2") for package in ("jaxlib", "jax"))
LEVEL, GEMM = "xla_gpu_autotune_level", "xla_gpu_enable_triton_gemm"
FRACTION = "XLA_PYTHON_CLIENT_MEM_FRACTION"


def imported(name, text, chosen=None):
    converted = Converter(formats.read(name, text, chosen), JAXLIB, JAX)
    values = {name.key.name: ",".join(values) for name, values in converted.settings}
    return values, converted.found.remarks


def notebook(*cells):
    listed = [{"cell_type": "code", "source": cell.splitlines(True)} for cell in cells]
    prose = {"cell_type": "markdown", "source": ["Try NCCL_ALGO=Ring"]}
    return json.dumps({"cells": [*listed, prose], "nbformat": 4}, indent=1)


# The file's name and text, what is imported, and each remark's line, setting and some of its words.
CASES = [
    ("Dockerfile", "FROM a\nENV NCCL_A=1\nRUN python <<'PY'\nfrom os import sep\nENV NCCL_C=3\nPY\nENV NCCL_B=2", {"NCCL_A": "1", "NCCL_B": "2"}, [(5, "NCCL_C", "not carried")]),
    ("Dockerfile", "FROM a\nRUN true && export NCCL_A=1\nENV NCCL_B a  #b", {"NCCL_B": "a  #b"}, [(2, "NCCL_A", "no effect")]),
    ("Dockerfile", "ARG N=1\nFROM a AS b\nENV NCCL_C=3\nFROM a\nARG N\nARG M\nENV NCCL_A=$N NCCL_B=$M", {"NCCL_A": "1"}, [(3, "NCCL_C", "last stage"), (7, "NCCL_B", "only running")]),
    ("Dockerfile", "# escape=`\nFROM a\nENV NCCL_A=c:\\x `\n  NCCL_B=$(id)", {"NCCL_A": "c:\\x", "NCCL_B": "$$(id)"}, []),
    ("stdin", "export NCCL_A=1\ntee Dockerfile <<-END\n\tFROM a\n\tENV NCCL_B=2\n\tEND\nexport NCCL_C=3", {"NCCL_A": "1", "NCCL_C": "3"}, [(4, "NCCL_B", "not carried")]),
    ("a.sh", f"cat >pod.yml <<X\n- name: XLA_FLAGS\n  value: --{LEVEL}=1\nX", {}, [(2, "XLA_FLAGS", "not carried"), (3, LEVEL, "not carried")]),
    ("a.sh", "n=1\n(( n = 2 << BITS ))\nexport NCCL_A=8 NCCL_B=$n", {"NCCL_A": "8"}, [(3, "NCCL_B", "only running")]),
    ("a.sh", "n=1\nread -r n\nexport NCCL_A=$n", {}, [(3, "NCCL_A", "only running")]),
    ("a.sh", f': "${{{FRACTION}:=0.3}}"\nexport {FRACTION}', {FRACTION: "0.3"}, []),
    ("a.sh", "#!/bin/sh\n#SBATCH -N 1 --export=ALL,NCCL_A=1\nexport NCCL_B=$NCCL_A\n#SBATCH --export=NCCL_C=3", {"NCCL_A": "1", "NCCL_B": "1"}, [(4, "NCCL_C", "not carried")]),
    ("a.sh", f"export APPTAINERENV_XLA_FLAGS=--{LEVEL}=1 SINGULARITYENV_NCCL_A=2", {LEVEL: "1", "NCCL_A": "2"}, []),
    ("a.sh", f"export XLA_FLAGS=--{LEVEL}=1\nif old; then\n  XLA_FLAGS=--{GEMM}=false\nfi", {LEVEL: "1"}, [(3, "XLA_FLAGS", "line 1 differs")]),
    ("a.sh", f'if a; then\nXLA_FLAGS=$(cat f)\nelse\nXLA_FLAGS="$XLA_FLAGS --{LEVEL}=1"\nfi\nexport XLA_FLAGS', {LEVEL: "1"}, [(2, "XLA_FLAGS", "left out"), (4, "XLA_FLAGS", "always applies")]),
    ("a.sh", "case $1 in\n a) n=1;;\n *) n=2;;\nesac\nexport NCCL_A=$n", {"NCCL_A": "2"}, [(5, "NCCL_A", "under a condition")]),
    ("a.sh", "export NCCL_A=1\n./first\nexport NCCL_A=2\nNCCL_A=3 ./second", {"NCCL_A": "2"}, [(1, "NCCL_A", "line 3 replaces"), (4, "NCCL_A", "one command")]),
    ("a.sh", 'mine=~/x\necho "NCCL_A is $NCCL_A"\nexport NCCL_A=$mine NCCL_B="~/x"', {"NCCL_A": "${HOME}/x", "NCCL_B": "$~/x"}, []),
    ("a.sh", "export NCCL_A=s3://me:pw@host NCCL_B=“x”", {}, [(1, "NCCL_A", "secret; keep it out of the policy, which others may read. Also, NCCL_B is left out, as it holds a curly")]),
    ("a.sh", "export GPU_MAX_HW_QUEUES=2 KERAS_BACKEND=jax FI_A=1 UCX_A=1 FLAX_A=1", {"GPU_MAX_HW_QUEUES": "2", "KERAS_BACKEND": "jax", "FI_A": "1", "UCX_A": "1", "FLAX_A": "1"}, []),
    ("a.csh", "set cores = 6\nset NCCL_B = 1\nsetenv NCCL_A $cores", {"NCCL_A": "6"}, [(2, "NCCL_B", "no program sees")]),
    ("a.fish", "set --global -x NCCL_A a b\nset -gx NCCL_B (nproc)", {"NCCL_A": "a b"}, [(2, "NCCL_B", "only running")]),
    (".env", f'XLA_FLAGS=--{LEVEL}=1 --{GEMM}=false\n\nNCCL_A = "a b" # why\nNCCL_B = ${{NCCL_A}}', {LEVEL: "1", GEMM: "false", "NCCL_A": "a b", "NCCL_B": "a b"}, []),
    ("a.env", "\nexport NCCL_A=1 NCCL_B=2", {"NCCL_A": "1 NCCL_B=2"}, [(2, "NCCL_A", "--format sh if a shell reads this file. Also, NCCL_B is on this line")]),
    ("a.py", f'import os\nn = 1\nflags = [f"--{LEVEL}={{n}}"]\nflags.append("--{GEMM}=false")\nos.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " " + " ".join(flags)\nimport jax\njax.config.update("jax_enable_x64", True)', {LEVEL: "1", GEMM: "false", "JAX_ENABLE_X64": "true"}, []),
    ("stdin", 'from os import environ\nV = {"NCCL_A": "1"}\nenviron.update(V, NCCL_B=str(2))\nenviron.setdefault("NCCL_A", "5")\nprint("NCCL_C", environ["NCCL_D"])', {"NCCL_A": "1", "NCCL_B": "2"}, []),
    ("a.py", 'n = "1"\nif x:\n    n = "2"\n    os.environ["NCCL_B"] = n\nos.environ["NCCL_A"] = n\nrun(env=dict(NCCL_C="3"))', {"NCCL_B": "2"}, [(4, "NCCL_B", "under a condition"), (5, "NCCL_A", "only running"), (6, "NCCL_C", "not carried")]),
    ("a.py", 'import jax, os\nos.environ["JAX_ENABLE_X64"] = "1"', {"JAX_ENABLE_X64": "1"}, [(2, "JAX_ENABLE_X64", "too late")]),
    ("a.py", 'os.environ["NCCL_A"] = "1"\ndef (', {}, [(1, "NCCL_A", "not carried"), (2, "", "cannot parse")]),
    ("a.ipynb", notebook("!ls\n%env NCCL_A=1", "%%bash\nexport NCCL_C=3", "%env NCCL_B 2"), {"NCCL_A": "1", "NCCL_B": "2"}, [(2, "NCCL_C", "(cell 2)")]),
    ("compose.yml", "x: &x {NCCL_A: 0.40}\nservices:\n  one:\n    environment: {<<: *x}\n  two:\n    environment:\n      - NCCL_B=${N:-2}$$\n      - NCCL_A=1", {"NCCL_A": "0.40", "NCCL_B": "${N:-2}$$"}, [(1, "NCCL_A", "service one"), (7, "NCCL_B", "service two"), (8, "NCCL_A", "left out")]),
    ("job.yaml", f'kind: List\n---\napiVersion: v1\nspec:\n  containers:\n  - args: ["CUDA_VISIBLE_DEVICES= ./side"]\n    env:\n    - {{name: NCCL_A, value: "1"}}\n    - name: XLA_FLAGS\n      value: --{LEVEL}=$(NCCL_A)\n    - {{name: NCCL_B, valueFrom: {{}}}}', {"NCCL_A": "1", LEVEL: "1"}, [(6, "CUDA_VISIBLE_DEVICES", "not carried"), (11, "NCCL_B", "only running")]),
    ("ci.yml", "on: push\nenv: {NCCL_A: 1}\njobs:\n  test:\n    env:\n      NCCL_B: ${{ matrix.b }}\n    steps:\n    - env: {NCCL_C: 3}\n      run: echo NCCL_D=4 >> $GITHUB_ENV", {"NCCL_A": "1", "NCCL_C": "3"}, [(6, "NCCL_B", "only running"), (8, "NCCL_C", "one step"), (9, "NCCL_D", "not carried")]),
    ("Dockerfile", f"FROM debian\nENV XLA_FLAGS=--{GEMM}=false\nFROM debian\nENV NCCL_A=1", {"NCCL_A": "1"}, [(2, "XLA_FLAGS", f"(--{GEMM}) is left out")]),
    ("Dockerfile", "ARG ON=two\nFROM a AS one\nARG N=4\nARG M=5\nFROM one AS two\nENV NCCL_A=$N\nFROM ${ON}\nARG M\nENV NCCL_B=$M", {"NCCL_A": "4", "NCCL_B": "5"}, []),
    ("Dockerfile", "ARG N=1\nFROM a AS b\nARG M=2\nFROM a\nENV NCCL_A=$N\nENV NCCL_B=$M", {}, [(5, "NCCL_A", "left out"), (6, "NCCL_B", "left out")]),
    ("a.sh", "export NCCL_A=/opt:~/lib\nexport NCCL_B=eth{0..3}\nNCCL_C=a:~\nexport NCCL_C NCCL_D='{a,b}:~'", {"NCCL_D": "{a,b}:~"}, [(1, "NCCL_A", "only running"), (2, "NCCL_B", "only running"), (3, "NCCL_C", "only running")]),
    ("a.sh", 'i=1 j=1 k=1\necho "$((i++))" $[j=3] $(k=2)\nexport NCCL_A=$i\nexport NCCL_B=$j\nexport NCCL_C=$k', {"NCCL_C": "1"}, [(3, "NCCL_A", "only running"), (4, "NCCL_B", "only running")]),
    ("a.sh", "i=1\ncat <<E\n$((i*=2))\nE\nexport NCCL_A=$i", {}, [(5, "NCCL_A", "only running")]),
    ("a.sh", "i=1\ni=2 j=$i\nexport NCCL_A=$j\ndeclare -i k\nk=1+1\nexport NCCL_B=$k", {}, [(3, "NCCL_A", "only running"), (6, "NCCL_B", "only running")]),
    ("a.sh", "export NCCL_A=${DIR:-~/x}", {"NCCL_A": "${DIR:-${HOME}/x}"}, []),
    ("a.csh", "setenv NCCL_A /opt/cuda-*\nsetenv NCCL_B '*'", {"NCCL_B": "*"}, [(1, "NCCL_A", "only running")]),
    ("job.sh", "export NCCL_A={{ level }}", {}, [(1, "NCCL_A", "template")]),
    ("pod.yaml", "apiVersion: v1\n{{- if .Values.on }}\nenv:\n- name: NCCL_A\n{{- end }}", {}, [(0, "", "is a template"), (4, "NCCL_A", "not carried")]),
    ("pod.j2", "{% set a = 1 %}\nNCCL_A: 1", {}, [(0, "", "is a template"), (2, "NCCL_A", "not carried")]),
    ("pod.yaml", 'containers:\n- env:\n  - {name: NCCL_A, value: "{{ .Values.a }}"}\n  - {name: NCCL_B, value: b}', {"NCCL_B": "b"}, [(3, "NCCL_A", "template")]),
    ("ci.yml", f"on: push\njobs:\n  a:\n    steps:\n    - run: XLA_FLAGS=--{LEVEL}=0 NCCL_A=1 make", {}, [(5, "XLA_FLAGS", f"XLA_FLAGS, {LEVEL} and NCCL_A are on this line")]),
    ("jax.lua", 'setenv("NCCL_A", "1")', {}, [(0, "", "Lua"), (1, "NCCL_A", "not carried")]),
    ("values.yaml", "extra:\n  NCCL_A: 1", {}, [(0, "", "kind that is not read"), (2, "NCCL_A", "not carried")]),
]  # fmt: skip


@pytest.mark.parametrize(("name", "text", "values", "named"), CASES, ids=range(len(CASES)))
def test_the_values_and_the_remarks(name, text, values, named):
    got, remarks = imported(name, text)
    assert got == values
    placed = sorted((int(r.origin.partition(":")[2] or 0), r.setting, r.message) for r in remarks)
    assert [one[:2] for one in placed] == [one[:2] for one in named]
    for (*_, message), (*_, words) in zip(placed, named, strict=True):
        assert words in message


def test_format_overrules_the_guess(env, tmp_path):
    (tmp_path / "a.env").write_text("export NCCL_A=1 NCCL_B=2")
    report = env.json("import", "--strict", "--format", "sh", tmp_path / "a.env")
    assert report["imported"] == {"NCCL_A": "1", "NCCL_B": "2"}


def test_a_dry_run_says_what_the_real_one_does_and_strict_saves_nothing(env):
    env.record_package("jaxlib", "0.10.2")
    flags = f"--flags=--{LEVEL}=1 --xla_gpu_enable_triton_softmax_fusion=false"
    dry = env.json("import", "--dry-run", flags)
    assert "removed-flag" in [finding["code"] for finding in dry["findings"]]
    for options in ([], ["--dry-run"]):
        assert "withheld" in env.cli("import", "--strict", *options, flags, status=1).stderr
    assert not env.policy.exists()
    assert env.json("import", flags) == dry


def test_a_later_file_overrides_an_earlier_file_and_says_so(env, tmp_path):
    (tmp_path / "a.sh").write_text(f"export NCCL_A=1 NCCL_B=1 XLA_FLAGS=--{LEVEL}=1")
    (tmp_path / "Dockerfile").write_text(f"ENV NCCL_A=1 NCCL_B=2 XLA_FLAGS=--{GEMM}=false")
    report = env.json("import", "a.sh", "-", "Dockerfile", input="true", cwd=tmp_path)
    assert report["imported"] == {"NCCL_A": "1", "NCCL_B": "2", LEVEL: "1", GEMM: "false"}
    assert [
        f["message"].split(";")[0] for f in report["findings"] if f["code"] == "not-imported"
    ] == [
        "a.sh: this file's value of NCCL_B is left out, as Dockerfile replaces it",
        "stdin: no setting was found in this file",
    ]


def test_several_files_are_imported_together_or_not_at_all(env, tmp_path):
    (tmp_path / "a.sh").write_text("export NCCL_A=1")
    (tmp_path / "b.sh").write_text("export NCCL_B=$(id)")
    assert "cannot read c.sh" in env.cli("import", "a.sh", "c.sh", cwd=tmp_path, status=1).stderr
    env.cli("import", "a.sh", "--strict", "b.sh", cwd=tmp_path, status=1)
    assert not env.policy.exists()


@pytest.mark.parametrize("encodings", [("utf-8", "utf-16-le"), ("utf-16", "utf-8")])
def test_a_line_that_was_appended_in_another_encoding_is_not_lost(env, tmp_path, encodings):
    first, appended = "export NCCL_A=1\n", "export NCCL_B=2\n"
    (tmp_path / "a.sh").write_bytes(first.encode(encodings[0]) + appended.encode(encodings[1]))
    assert "different encodings" in env.cli("import", tmp_path / "a.sh", status=1).stderr


def test_the_json_has_the_text_of_libtpus_variable_without_what_was_left_out(env):
    script = 'export LIBTPU_INIT_ARGS="--xla_tpu_a=1 --api_token=hunter2 --xla_tpu_b 2"'
    assert env.json("import", "-", input=script)["imported"] == {
        "xla_tpu_a": "1",
        "xla_tpu_b": "2",
        "LIBTPU_INIT_ARGS": "--xla_tpu_a=1 --xla_tpu_b 2",
    }


SH = ["x=1", "export NCCL_Z=1", "if a; then", "else", "fi", "cat <<E", "E", "(( a = 1 << b ))", "f() {", "}", "(", ")", "exit", "for a in b; do", "done", "echo '", 'echo "', "a=$(", "true \\"]  # fmt: skip
PYTHON = ["import os", "if x:", "    pass", "def f():", "x = [", "]", "x = f(", ")", "!ls"]
YAML = ["a: 1", "b:", "  c: |", "  d:", "    - e", "---"]
SURROUNDINGS = {
    "a.sh": (SH, ["export NCCL_X=7", "NCCL_X=7 run", "declare -x NCCL_X=7", "mpirun -x NCCL_X=7", "echo NCCL_X=7 >f", "#SBATCH --export=NCCL_X=7"]),
    "a.csh": (["set a = (", ")", "if (a) then", "endif", "cat <<E", "E"], ["setenv NCCL_X 7", "if (a) setenv NCCL_X 7"]),
    "a.fish": (["if a", "else", "end", "function f", "echo ("], ["set -gx NCCL_X 7", "set NCCL_X 7"]),
    "Dockerfile": (["FROM a", "FROM a AS b", "FROM b", "RUN <<E", "E", "RUN a \\"], ["ENV NCCL_X=7", "ARG NCCL_X=7", "ONBUILD ENV NCCL_X 7"]),
    "a.env": (["A=1", 'B="', "'", "export"], ["NCCL_X=7", "NCCL_X: 7", "A=1 NCCL_X=7"]),
    "a.py": (PYTHON, ["os.environ['NCCL_X'] = '7'", "    os.putenv('NCCL_X', '7')", "e = {'NCCL_X': '7'}", "f(NCCL_X=7)"]),
    "a.ipynb": ([*PYTHON, "%%bash"], ["%env NCCL_X=7", "!export NCCL_X=7"]),
    "compose.yml": ([*YAML, "services:", "  s:"], ["services: {t: {environment: [NCCL_X=7]}}", "    environment: {NCCL_X: 7}"]),
    "pod.yml": ([*YAML, "apiVersion: v1"], ["containers: [{env: [{name: NCCL_X, value: 7}]}]", "data: {NCCL_X: 7}"]),
    "ci.yml": ([*YAML, "on: push", "jobs:"], ["env: {NCCL_X: 7}", "  j: {steps: [{run: NCCL_X=7 a}]}"]),
    "a.toml": (["[env]"], ["NCCL_X = 7"]),
}  # fmt: skip


@pytest.mark.parametrize("name", SURROUNDINGS)
@settings(max_examples=60)
@given(data=st.data())
def test_a_setting_anywhere_is_imported_or_named(name, data):
    others, forms = map(st.sampled_from, SURROUNDINGS[name])
    before, after = (data.draw(st.lists(others, max_size=5)) for _ in range(2))
    text = "\n".join([*before, data.draw(forms), *after])
    try:
        values, remarks = imported(name, notebook(text) if name.endswith("ipynb") else text)
    except PolicyError:  # invalid YAML is refused whole, with its line
        return
    line = f":{len(before) + 1}"
    is_named = any(r.setting == "NCCL_X" and r.origin.endswith(line) for r in remarks)
    assert values.get("NCCL_X") == "7" or is_named
