import json

import pytest

from conda_xla_env.common.masking import masked, masked_command, masked_text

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


# Each @ stands for the secret, and ~ stands for a real @.
WRITTEN_SECRETS = [
    "train.py --wandb-api-key @ --steps 5",
    "train.py --password '@' -token @ --hf_token \\\n  @",
    "['train.py', '--api-key', '@', '--auth', '--fast']",
    '{"hf_token": "@", "steps": 5, "apiKey":"@"}',
    "{'password': '@', b'secret': b'@', 'token': SecretStr('@')}",
    r'{"log": "{\"hf_token\": \"@\", \"steps\": 5}"}',
    r'"{\\\"hf_token\\\": \\\"@\\\"}"',
    r"'{\'token\': \'@\'}'",
    r'"step 1\nkey=@ \tpass=@"',
    """sh -c 'f({'"'"'token'"'"': '"'"'@'"'"'})'""",
    '"{""token"": ""@""}"',
    "{&quot;token&quot;: &quot;@&quot;}",
    "https://host/a?next=%2Fb%3Fsig%3D@",
    "https://host/a?sig=@&x=1",
    r'"https:\/\/me:@~host"',
    "wandb:\n  api_key: @\n  project: a",
    "password: |\n  @\nuser: me",
    "[rank 0] cfg: {token: @, steps: 5}",
    "train.py --config.hf_token @ --config.steps 5",
    r'C:\token=@ {"access_tokens": "@"}',
    "Config(token=@, steps=5)",
    "aws_secret_access_key = @",
    'os.environ["HF_TOKEN"] = "@"; os.putenv("HF_TOKEN", "@")',
    '[{"name": "HF_TOKEN", "value": "@"}]',
    "- name: HF_TOKEN\n  value: @",
    "curl -H 'Authorization: Basic @' -H 'X-Api-Key:@' -u me:@ host",
    "> Cookie: @",
    "+ setenv HF_TOKEN @; set -gx HF_TOKEN @; wandb login @",
    "Using the API key: @",
    "<password>@</password>",
    "\x1b[32m'token'\x1b[0m: \x1b[32m'@'\x1b[0m",
    '{"token": "@',
]


@pytest.mark.parametrize("form", WRITTEN_SECRETS)
def test_a_secret_is_hidden_in_any_syntax_and_the_rest_is_kept(form):
    hidden = masked("TOKEN", "hunter2")
    text, wanted = (form.replace("@", word).replace("~", "@") for word in ("hunter2", hidden))
    assert masked_text(text) == wanted
    assert masked_text(wanted) == wanted


@pytest.mark.parametrize(
    "text",
    [
        r'{"password": "a\" hunter2"}',
        r'"{\"password\": \"a\\\" hunter2\"}"',
        "password: a hunter2",
        "password: 'it''s hunter2'",
        "--password=a&hunter2 --token a\\ hunter2",
        '{"api_keys": ["a", "hunter2"], "secrets": {"a": {"b": 1}, "c": "hunter2"}}',
        "api_keys:\n- a\n- hunter2",
        "Cookie: a=b; session=hunter2",
        r'"a\nhf_hunter2hunter2hunter2"',
        "https://hunter2hunter2hunter2hunter2@host/a.git",
        "-----BEGIN PRIVATE KEY-----\nabc\nhunter2\n-----END PRIVATE KEY-----",
        "the login with a%22hunter2 failed",
    ],
)
def test_no_part_of_a_secret_is_left(text):
    assert "hunter2" not in masked_text(text, {"DB_PASSWORD": 'a"hunter2'})


@pytest.mark.parametrize(
    "text",
    [
        "GetKeyValue() timed out with key: cuda:local_topology/cuda/1",
        "the result is wrong after the pass: layout-assignment",
        "hub.LocalTokenNotFoundError: Token is required",
        "KeyError: 'params' in auth::Client at /srv/secrets: Permission denied",
        "--max-tokens many --tokenizer bpe --use-auth --xla_gpu_a_pass b",
        '{"token": null, "pad_token": 0, "auth": false}',
        "set HF_TOKEN, or ['HF_TOKEN', 'HF_HOME']",
    ],
)
def test_a_sentence_about_keys_or_passes_stays_readable(text):
    assert masked_text(text) == text


@pytest.mark.parametrize("padding", [0, 145, 900])
def test_the_report_of_a_log_holds_none_wherever_its_line_is_cut(env, padding):
    secrets = f'{{"hf_token": "hunter2"}} --wandb-api-key {"x" * padding}hunter2'
    log = f"train.py {secrets} failed: Unknown flag in XLA_FLAGS: --xla_a\n"
    (cause,) = env.json("explain", "--log", "-", input=log)["causes"]
    assert "hunter2" not in cause["message"]
    assert cause["message"].endswith("> failed: Unknown flag in XLA_FLAGS: --xla_a")


def test_a_secret_that_only_the_earlier_words_of_a_command_reveal():
    hidden = masked("TOKEN", "hunter2")
    assert masked_command(["--a.api_key", "hunter2"]) == ["--a.api_key", hidden]
    assert masked_command(["wandb", "login", "hunter2"]) == ["wandb", "login", hidden]
    assert masked_command(["curl", "-u", "me:hunter2", "a"]) == ["curl", "-u", f"me:{hidden}", "a"]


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


@pytest.mark.parametrize(
    "requirement",
    [
        "google-auth==2.3.0",
        "secretstorage==3.3.3.post1",
        "tiktoken=0.7.0=py312h1_0",
        "google-auth==2.3.*",
    ],
)
def test_a_requirement_whose_name_sounds_like_a_secret_is_shown(requirement):
    text = f"Run `pip install {requirement} jax {requirement}`."
    assert masked_text(text) == text
    assert "hunter2" not in masked_text(f"{requirement} google-auth==2.3hunter2")
