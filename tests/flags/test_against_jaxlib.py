"""The catalog, `check`, the presets and `import`, with real jaxlibs as the judge."""

import os
import random

import pytest
from support.oracle import meanings
from support.plans import effective, result
from support.tools import NEWEST, OLDEST, RELEASES, SCATTER_BUG, installed, run

from conda_xla_env.environment.facts import Facts
from conda_xla_env.flags import knowledge
from conda_xla_env.flags.catalog import Catalog, catalog
from conda_xla_env.lint.flag_text import check_flags
from conda_xla_env.policy.load import preset_names

VALUES = [
    *("", "true", "TRUE", "False", "yes", "0", "1", "-1", "+4", "010", "4.0", "1e9", "1e", ".5"),
    *("0x10", "1_0", "inf", "99999999999", '" 4"', '"4 "', "a", "a,b", "a=1", "@?", "é", ",", "+"),
    *("''", "'a b'", '"a\\" b"', "'open", "10s"),
]
DEBRIS = [
    "stray",
    "intra_op_parallelism_threads=1",
    "\\",
    "-",
    "--",
    "-xla_dump_to=a",
    "–xla_a",
    "--noxla_a",
]
SEEN_IN_THE_WILD = [
    *("", " ", "/usr", "/no/such/cuda", "--help", "-O1", "--xla-flag=true", "--tf_xla_auto_jit=2"),
    "--xla_tpu_scoped_vmem_limit_kib=1",
    "--xla_gpu_enable_command_buffer",
    "--xla_gpu_enable_command_buffer=false",
    "--xla_gpu_enable_command_buffer=+WHILE,+CONDITIONAL,+CONVOLUTION",
    '--xla_gpu_cuda_data_dir="C:\\Program Files\\CUDA"',
    "\n  --xla_gpu_enable_async_all_gather=true\n",
    "--xla_dump_to='a'--xla_dump_hlo_as_text",
]


# Some releases write this flag's value to a wrong address. The process does not always die of
# that, so those releases cannot be the judge of the flag.
UNROLLING = "xla_gpu_enable_while_loop_unrolling"


def generated(release, count):
    choose = random.Random(release)
    names = catalog("jaxlib").names
    entries = catalog("jaxlib").release(release)
    unusual = [name for name, entry in entries.items() if entry.spec[0] != "bool" or entry.spec[2]]

    def flag():
        name = choose.choice(choose.choice([list(names), list(entries), unusual, unusual]))
        members = [member for span in names[name] for member in span.get("members", ())]
        if members and choose.random() < 0.8:
            signs = choose.choice([[""], [""], ["+", "-"], ["", "+"]])
            items = [
                choose.choice(signs) + choose.choice([str, str, str.lower])(member)
                for member in choose.choices(members, k=choose.choice([1, 1, 2]))
            ]
            return f'--{name}="{choose.choice([",", ",", ", ", ",,"]).join(items)}"'
        return f"--{name}" if choose.random() < 0.1 else f"--{name}={choose.choice(VALUES)}"

    for _ in range(count):
        words = [
            choose.choice(DEBRIS) if choose.random() < 0.1 else flag()
            for _ in range(choose.choice([1, 1, 2]))
        ]
        yield choose.choice([" ", "\n", "\t "]).join(words)


class Batched(knowledge.Knowledge):
    """Puts all doubtful values to the installed jaxlib in one process instead of hundreds."""

    def prepare(self, texts):
        asked = []
        self.starts_with = lambda some: asked.extend(some) or [True] * len(some)
        for text in texts:
            check_flags(text, self)
        answers = dict(zip(asked, super().starts_with(asked), strict=True))
        self.starts_with = lambda some: [answers[text] for text in some]
        return len(asked)


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.integration
def test_check_finds_an_error_exactly_where_jaxlib_dies(release):
    texts = [*SEEN_IN_THE_WILD, *generated(release, 1000)]
    if "crashes" in catalog("jaxlib").release(release)[UNROLLING].spec.traits:
        texts = [text for text in texts if UNROLLING not in text]
    jaxlib = Batched(
        "jaxlib", release, Facts(str(installed(f"jax/{release}")), os.environ).jaxlib.installation
    )
    assert jaxlib.prepare(texts) < len(texts) / 6  # the catalog, not jaxlib, gives most verdicts
    dies = [meaning is None for meaning in meanings(release, texts)]
    errors = [any(f.severity == "error" for f in check_flags(text, jaxlib)) for text in texts]
    assert 200 < sum(dies) < 900
    assert [
        (text, died) for text, died, error in zip(texts, dies, errors, strict=True) if died != error
    ] == []


@pytest.mark.parametrize(
    ("release", "working"),
    [("0.4.35", "0.5.0"), ("0.4.38", "0.5.0"), ("0.7.0", "0.7.2"), ("0.7.1", "0.7.2")],
)
def test_a_flag_that_crashes_a_release_is_refused_with_no_jaxlib_to_ask(release, working):
    text = f"--{UNROLLING}=WHILE_LOOP_UNROLLING_FULL_UNROLL"
    (found,) = check_flags(text, knowledge.Knowledge("jaxlib", release))
    assert (found.code, found.severity) == ("bad-value", "error")
    assert found.problem == f"jaxlib {release} crashes on every value of --{UNROLLING}"
    assert found.remedy == f"delete it, or upgrade to jaxlib {working}, where the flag works"
    assert check_flags(text, knowledge.Knowledge("jaxlib", working)) == []


def test_activation_withholds_a_flag_that_crashes_the_release(jax_env):
    environment = jax_env("0.7.1")
    environment.write(f"xla_flags: {{{UNROLLING}: full_unroll, xla_gpu_autotune_level: 1}}")
    variables, printed = environment.activate()
    assert variables["XLA_FLAGS"] == "--xla_gpu_autotune_level=1"
    assert "jaxlib 0.7.1 crashes on every value" in printed


def test_a_release_that_the_catalog_lacks_is_asked_once_and_gives_the_same_verdicts(
    jax_env, monkeypatch
):
    environment = jax_env(NEWEST)
    policy = "xla_flags: {xla_gpu_graph_level: 0, xla_gpu_shape_checks: ignore, xla_gpu_autotune_level: x}\njax: {numpy_rank_promotion: WARN, cuda_visible_devices: 0, nope: 1}"
    known = effective(environment, policy)

    def without_newest(package):
        full = catalog(package)
        hidden = Catalog(package, {"releases": full.releases, "names": full.names})
        hidden.release = lambda version: None if version == NEWEST else full.release(version)
        return hidden

    monkeypatch.setattr(knowledge, "catalog", without_newest)
    asked = effective(environment)
    assert asked.facts.jaxlib.answer_path
    assert asked.facts.jaxlib.entries == known.facts.jaxlib.entries
    assert asked.facts.jax.entries == known.facts.jax.entries
    assert (result(asked), asked.findings) == (result(known), known.findings)
    assert len(known.findings) == 4
    environment.python.unlink()
    assert effective(environment).findings == known.findings


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import os; os.abort()", "killed by SIGABRT"),
        ("import time; time.sleep(600)", "did not answer in 4 s"),
    ],
)
def test_a_jaxlib_that_crashes_or_hangs_is_reported_and_activation_goes_on(
    jax_env, tmp_path, code, words
):
    environment = jax_env()
    (tmp_path / "nightly/jaxlib-9.0.dev1.dist-info").mkdir(parents=True)
    (tmp_path / "nightly/jaxlib.py").write_text(code)
    environment.write("xla_flags: {xla_gpu_deterministic_ops: on}")
    variables, printed = environment.activate(
        PYTHONPATH=str(tmp_path / "nightly"), CONDA_XLA_ASK_TIMEOUT="4"
    )
    assert variables["XLA_FLAGS"] == "--xla_gpu_deterministic_ops=true"
    assert printed.count("\n") == 1
    assert "cannot ask jaxlib 9.0.dev1" in printed
    assert words in printed


@pytest.mark.parametrize("release", [OLDEST, SCATTER_BUG, "0.7.1", NEWEST])
def test_every_preset_and_a_stale_policy_leave_jax_running(release, jax_env):
    environment = jax_env(release)
    texts = []
    for preset in preset_names():
        found = effective(environment, f"presets: [{preset}]")
        assert found.findings == []
        assert result(found)
        texts.append(result(found).get("XLA_FLAGS", ""))
    assert None not in meanings(release, texts)

    environment.write(
        f"presets: [{', '.join(preset_names())}]\nxla_flags: {{xla_gpu_graph_level: 0, xla_gpu_enable_async_all_gather: true}}"
    )
    variables, printed = environment.activate()
    program = "import jax; print(jax.numpy.arange(4).sum(), len(jax.devices()))"
    assert run(environment.python, "-c", program, env={**os.environ, **variables}).stdout == "6 8\n"
    assert printed.count("is withheld") == (2 if release == NEWEST else 1)
    assert ("--xla_gpu_enable_command_buffer= for level 0" in printed) == (release == NEWEST)


BY_FLAG = " --xla_gpu_enable_scatter_determinism_expander=false"
BY_NAME = " --xla_disable_hlo_passes=scatter_determinism_expander"


@pytest.mark.parametrize(
    ("release", "workaround"),
    [
        *(("0.4.35", BY_NAME), ("0.4.36", BY_FLAG), ("0.7.1", BY_FLAG), ("0.7.2", "")),
        *(("0.10.1", ""), ("0.10.2", BY_NAME), ("0.11.2", BY_NAME), ("0.12.0", ""), (None, "")),
    ],
)
def test_the_scatter_workaround_is_scoped_to_its_releases(env, release, workaround):
    flags = result(effective(env, "presets: [deterministic]", jaxlib=release))["XLA_FLAGS"]
    assert flags == "--xla_gpu_deterministic_ops=true" + workaround


@pytest.mark.parametrize("release", [SCATTER_BUG, "0.10.2"])
def test_import_and_then_activation_mean_what_the_original_text_did(release, jax_env):
    environment = jax_env(release)
    graphs = "--xla_gpu_enable_command_buffer"
    originals = [
        "--xla_gpu_deterministic_ops --xla_gpu_autotune_level=1\n--xla_gpu_autotune_level=02",
        f"{graphs}=FUSION,CUBLAS {graphs}=+cudnn,-FUSION {graphs}=+CUBLAS",
        f"{graphs}=-FUSION {graphs}=+WHILE",
        f"{graphs}=FUSION {graphs}=''",
        "--xla_disable_hlo_passes=a,b --xla_disable_hlo_passes=c --xla_dump_to='$HOME/a b # c'",
        "--xla_dump_to=~/x --xla_dump_hlo_module_re=null --xla_dump_hlo_pass_re=^(a|b)$",
        "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1 --xla_gpu_autotune_level=1",
    ]
    activated = []
    for text in originals:
        environment.write("")
        environment.cli("import", f"--flags={text}")
        activated.append(environment.activate()[0]["XLA_FLAGS"])
    expected = meanings(release, originals)
    assert None not in expected
    assert meanings(release, activated) == expected
