import json

import pytest

from conda_xla_env.common.masking import masked, masked_command

SECRETS = {
    "NCCL_AUTH_KEY": "hunter2a",
    "TF_PASS": "hunter2b",
    "JAX_api_token": "hunter2c",
    "JAX_COMPILATION_CACHE_DIR": "s3://me:hunter2d@bucket/cache",
    "TF_URL": "https://host/a?x=1&sig=hunter2e",
    "TF_HUB": "hf_hunter2fhunter2fhunter2f",
    "XLA_FLAGS": "--xla_dump_to=s3://me:hunter2g@bucket --xla_no_such_flag",
}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("JAX_DEBUG_KEY_REUSE", "True"),
        ("JAX_LEGACY_PRNG_KEY", "allow"),
        ("NCCL_IB_PKEY", "0x8001"),
        ("TF_TOKEN", "512"),
        ("TF_TOKENIZER", "bpe"),
        ("TF_URL", "https://me@host:80/a"),
        ("XLA_FLAGS", "--xla_dump_hlo_pass_re=.* --xla_disable_hlo_passes=a --xla_gpu_a_pass=b"),
    ],
)
def test_what_is_no_secret_is_shown(name, value):
    assert masked(name, value) == value


def test_ranks_can_still_be_compared():
    first, same, other = (masked("TF_URL", f"s3://me:{word}@b/c") for word in ("aa", "aa", "ab"))
    assert first == same != other
    assert (first[:16], first[-5:]) == ("s3://me:<hidden:", ">@b/c")


def test_a_command_line():
    words = ["--wandb-api-key=hunter2", "--hfToken", "hunter2", "a.password=x hunter2", "--steps=5"]
    shown = masked_command([*words, "sh", "-c", "API_KEY='a hunter2' run", "--auth", "--fast"])
    assert "hunter2" not in str(shown)
    assert (shown[1], shown[4], shown[-1]) == ("--hfToken", "--steps=5", "--fast")


def test_a_record_holds_none(env, tmp_path):
    record = tmp_path / "run.json"
    env.cli("run", "--record", record, "--", "true", "--wandb-api-key=hunter2", env=SECRETS)
    assert "hunter2" not in record.read_text()
    assert json.loads(record.read_text())["variables"].keys() == SECRETS.keys()


def test_no_report_of_the_doctor_holds_one(jax_env, tmp_path):
    junit, markdown = tmp_path / "a.xml", tmp_path / "a.md"
    secrets = SECRETS | {"XLA_FLAGS": "--xla_no_such_flag=s3://me:hunter2@bucket"}
    options = ["flags", "backend", "--json", "--junit", junit, "--markdown", markdown]
    done = jax_env().cli("doctor", *options, env=secrets, status=1)
    for report in (done.stdout, junit.read_text(), markdown.read_text()):
        assert "xla_no_such_flag" in report
        assert "hunter2" not in report


def test_bisect_prints_and_logs_none(env, tmp_path):
    secrets = SECRETS | {"XLA_FLAGS": "--xla_dump_to=s3://me:hunter2@b --xla_gpu_autotune_level=1"}
    command = ["sh", "-c", '! echo "$XLA_FLAGS" | grep -q autotune']
    done = env.cli("bisect", "--logs", tmp_path / "logs", "--", *command, env=secrets)
    logs = "".join(path.read_text() for path in tmp_path.glob("logs/*/*.log"))
    assert "TF_PASS=<hidden:" in logs
    assert "hunter2" not in done.stdout + logs
