"""`./dev bench [GROUP...]`: speed and memory of the installed wheel, as ratios to a peer."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import Command, Table

DEV = Path(__file__).resolve().parents[1] / ".dev"
WHEEL = next((DEV / "wheel").glob("*.whl"))
POLICY = """\
presets: [deterministic, dali]
gc_guard: log
xla_flags:
  xla_dump_to: ${SCRATCH:-/tmp}/xla-dump
jax: {enable_x64: true}
env: {XLA_PYTHON_CLIENT_PREALLOCATE: false}
"""
USERS = {"XLA_FLAGS": "--xla_gpu_autotune_level=2"}
# Without this, jaxlib 0.10.2 gets some sums wrong, and the doctor's time includes a remedy's trial.
RIGHT_SUMS = {"XLA_FLAGS": "--xla_cpu_experimental_ynn_fusion_type=-reduce"}


def install(*arguments: object) -> None:
    Command([shutil.which("uv"), "pip", "install", "--compile-bytecode", *arguments]).run()


def make_venv(prefix: Path) -> Path:
    Command([sys.executable, "-m", "venv", "--without-pip", prefix]).run()
    install("-p", prefix, WHEEL, "jax==0.10.2", "jaxlib==0.10.2")
    (prefix / "etc/xla").mkdir(parents=True)
    (prefix / "etc/xla/policy.yaml").write_text(POLICY)
    return prefix


def activation(table: Table, folder: Path) -> None:
    prefix = make_venv(folder / "env")
    bare = Command([prefix / "bin/python", "-I", "-S", "-c", "pass"])
    shim = prefix / "etc/conda/activate.d/conda-xla-env.sh"
    warm = Command([shutil.which("dash"), shim], {"CONDA_PREFIX": str(prefix), **USERS})
    cold = warm._replace(before_each=lambda: shutil.rmtree(folder / "cache", ignore_errors=True))

    envrc = Command([prefix / "bin/conda-xla", "export", "--format", "sh", "-p", prefix]).run()
    (folder / ".envrc").write_bytes(envrc)
    Command([shutil.which("direnv"), "allow", folder]).run()
    direnv = Command([shutil.which("direnv"), "export", "bash"], USERS, folder=str(folder))

    table.compare("warm activation / python -I -S -c pass", warm, bare, 2, 200)
    table.compare("warm activation / direnv export", warm, direnv, 1, 200)
    table.row(
        "warm activation's memory / the bare one's", warm.peak_mib() / bare.peak_mib(), "x", 1.5
    )
    table.compare("cold activation / python -I -S -c pass", cold, bare, 10, 40)

    def with_settings(command: Command, count: int) -> Command:
        path = folder / f"{count}.yaml"
        path.write_text("env:\n" + "".join(f"  NCCL_{n}: value-{n}\n" for n in range(count)))
        return command._replace(variables={**command.variables, "CONDA_XLA_POLICY": str(path)})

    for title, command in (("warm", warm), ("cold", cold)):
        many, few = with_settings(command, 1000), with_settings(command, 100)
        table.compare(f"1,000 settings / 100, {title}", many, few, 10, 20)


def plugin(table: Table, folder: Path) -> None:
    python = DEV / "conda/bin/python"
    install("-p", python, "--no-deps", "--target", folder / "with", WHEEL)
    (folder / "without").mkdir()
    plugged, plain = (
        Command([python, "-m", "conda", "info"], {"PYTHONPATH": str(folder / name)})
        for name in ("with", "without")
    )
    table.compare("conda info with the plugin / without", plugged, plain, 1.02, 60)


def check(table: Table, folder: Path) -> None:
    prefix = make_venv(folder / "env")
    Command([prefix / "bin/conda-xla", "init", "--no-startup-hook", "-p", prefix]).run()
    ours = Command([prefix / "bin/conda-xla", "check", "-p", prefix], USERS)
    question = "from jaxlib import xla_client; xla_client.CompileOptions()"
    asking = Command([prefix / "bin/python", "-c", question], USERS)
    table.compare("check / asking jaxlib", ours, asking, 0.5, 30)
    table.row("check's memory", ours.peak_mib(), " MiB", 60)


def hook(table: Table, folder: Path) -> None:
    """Measures the start-up hook in venvs made by uv, which have a .pth file of their own."""
    for name in ("hooked", "project/.venv", "unused", "plain"):
        Command([shutil.which("uv"), "venv", "-q", "-p", sys.executable, folder / name]).run()
        wheels = [] if name == "plain" else [WHEEL]
        install("-p", folder / name, "jax==0.10.2", "jaxlib==0.10.2", *wheels)
    Command([folder / "hooked/bin/conda-xla", "init", "-p", folder / "hooked"]).run()
    (folder / "hooked/etc/xla/policy.yaml").write_text(POLICY)
    (folder / "project/pyproject.toml").touch()
    (folder / "project/xla.yaml").write_text(POLICY)
    for title, name, variables, target in (
        ("with the hook of init", "hooked", {}, 1.3),
        ("under a project's policy", "project/.venv", {}, 1.15),
        ("under that, with XLA_FLAGS set", "project/.venv", USERS, 1.15),
        ("with the package and no policy", "unused", {}, 1.03),
    ):
        ours, bare = (
            Command([folder / n / "bin/python", "-c", "pass"], variables) for n in (name, "plain")
        )
        table.compare(f"python -c pass {title} / without", ours, bare, target, 400)

    # A local suffix makes the release one that the catalog lacks.
    (record,) = folder.glob("project/.venv/lib/*/site-packages/jaxlib-*.dist-info")
    record.rename(record.with_name("jaxlib-0.10.2+local.dist-info"))
    ours, bare = (
        Command([folder / name / "bin/python", "-c", "pass"], {"XDG_CACHE_HOME": os.devnull})
        for name in ("project/.venv", "plain")
    )
    table.compare("python -c pass, no cache, unknown jaxlib / without", ours, bare, 15, 40)


def doctor(table: Table, folder: Path) -> None:
    prefix = make_venv(folder / "env")
    full = Command([prefix / "bin/conda-xla", "doctor", "-p", prefix], RIGHT_SUMS)
    static = Command([*full.words, "--static"])
    peer = Command([prefix / "bin/python", "-c", "import jax; jax.print_environment_info()"])
    table.compare("doctor / jax.print_environment_info()", full, peer, 6, 9)
    table.row("doctor's memory, all processes together", full.total_peak_mib(), " MiB", 1536)
    add_package_records(prefix, 300)
    table.compare("doctor --static, 300 more packages / the same", static, peer, 1, 10)


def add_package_records(prefix: Path, count: int) -> None:
    """Copies of JAX's and SciPy's real metadata under other names. One in ten builds on JAX."""
    (site,) = prefix.glob("lib/*/site-packages")
    jax, scipy = (next(site.glob(f"{name}-*.dist-info")) for name in ("jax", "scipy"))
    for number in range(count):
        shutil.copytree(scipy if number % 10 else jax, site / f"other{number}-1.0.dist-info")


def logs(table: Table, folder: Path) -> None:
    prefix = make_venv(folder / "env")
    block = b"".join(
        b"[rank%d]: \x1b[32mI1225 step %d\x1b[0m loss=0.25 Unknown NCCL operation\n" % (n % 8, n)
        for n in range(10_000)
    )

    def reading(size: int) -> Command:
        with open(path := folder / f"{size}.log", "wb") as file:
            file.writelines([block] * (size // len(block)) + [b"RESOURCE_EXHAUSTED: Out of memory"])
        return Command([prefix / "bin/conda-xla", "explain", "-p", prefix, "--log", path])

    large = reading(2**30)
    table.compare("explain --log on 1 GiB / on a tenth of it", large, reading(2**30 // 10), 11, 3)
    table.row("its memory on 1 GiB", large.peak_mib(), " MiB", 100)


def cardless(table: Table, folder: Path) -> None:
    on_cpu, with_plugin = make_venv(folder / "cpu"), make_venv(folder / "cuda")
    Command(
        [shutil.which("bash"), Path(__file__).with_name("cuda_venv.sh"), with_plugin, "0.10.2"]
    ).run()
    checks = ("gpu-passes", "gpu-compile", "gpu-graphs")
    ours = Command(
        [with_plugin / "bin/conda-xla", "doctor", "--strict", "-p", with_plugin, *checks]
    )
    peer = Command([on_cpu / "bin/conda-xla", "doctor", "-p", on_cpu], RIGHT_SUMS)
    table.compare("the three cardless checks / the doctor on the CPU", ours, peer, 3, 5)
    table.row("their memory, all processes together", ours.total_peak_mib(), " MiB", 2048)


def program(table: Table, folder: Path) -> None:
    prefix, ours = DEV / "jax/cuda-libraries", make_venv(folder / "env")
    sample = DEV.with_name("tests") / "programs/libraries.py"

    def plain_and_examined(*arguments: object, strict: bool = True) -> tuple[Command, Command]:
        plain = Command([prefix / "bin/python", *arguments], {"JAX_PLATFORMS": "cpu"})
        doctor = [ours / "bin/conda-xla", "doctor", "-p", prefix, *["--strict"] * strict]
        return plain, Command([*doctor, "--", *plain.words])

    for title, name in (("a flax model", "linen"), ("NUTS", "nuts")):
        plain, examined = plain_and_examined(sample, name)
        table.compare(f"examining {title} / its plain run", examined, plain, 2.5, 3)
        memory = examined.total_peak_mib() / plain.total_peak_mib()
        table.row("its memory, all processes together / the plain run's", memory, "x", 2)
    code = "import sys, jax.numpy as j\nfor n in range(int(sys.argv[1])):\n"
    code += "    j.zeros(n + 2).at[j.arange(2)].add(1)"
    # This program is rightly warned of, because it compiles again and again.
    many, few = (plain_and_examined("-c", code, count, strict=False)[1] for count in (40, 4))
    table.compare("examining 40 different scatters / 4", many, few, 10, 1)


def cycles(table: Table, folder: Path) -> None:
    prefix = make_venv(folder / "env")
    program = Path(__file__).with_name("cycle.py")
    guard = {**os.environ, "JAX_ARRAY_GARBAGE_COLLECTION_GUARD": "log"}
    log = subprocess.run([prefix / "bin/python", program], env=guard, capture_output=True).stderr
    reports = log.count(b"deleted by the Python garbage collector")

    def reading(count: int) -> Command:
        (folder / f"{count}.log").write_bytes(log * (count // reports))
        replay = ["sh", "-c", f"cat '{folder}/{count}.log' >&2"]
        return Command([prefix / "bin/conda-xla", "cycles", "--json", "-p", prefix, "--", *replay])

    many = reading(100_000)
    table.compare("cycles on 100,000 reports / on 10,000", many, reading(10_000), 10, 5)
    table.row("its memory on 100,000", many.peak_mib(), " MiB", 100)


def growth(table: Table, folder: Path) -> None:
    prefix = make_venv(folder / "env")
    policy = prefix / "etc/xla/policy.yaml"

    def importing(script: str, start: str = POLICY) -> Command:
        path = folder / f"{len(script)}.sh"
        path.write_text(script)
        words = [prefix / "bin/conda-xla", "import", "-p", prefix, path]
        return Command(words, before_each=lambda: policy.write_text(start))

    def exports(count: int) -> str:
        return "".join(f"export NCCL_{n}=value-{n}\n" for n in range(count))

    def checking(aliases: int) -> Command:
        text = f"profiles:\n unused:\n  env:\n   NCCL_A: &a {'x' * 10_000}\n"
        text += "".join(f"   NCCL_{n}: *a\n" for n in range(aliases))
        words = [prefix / "bin/conda-xla", "check", "-p", prefix]
        return Command(words, before_each=lambda: policy.write_text(text))

    Command([prefix / "bin/conda-xla", "init", "--no-startup-hook", "-p", prefix]).run()
    for title, start in (("", POLICY), (", into a policy with an é", "# é\n" + POLICY)):
        many, few = (importing(exports(count), start) for count in (500, 5))
        table.compare(f"importing 500 settings / 5{title}", many, few, 3, 10)
    for kind, line in (("blank lines", "\n"), ("commands", "n=1; echo $n\n")):
        many, few = (importing(exports(1) + line * count) for count in (50_000, 5_000))
        table.compare(f"importing 50,000 {kind} / 5,000", many, few, 10, 5)
    table.compare("check on 800 aliases of 10 KB / 80", checking(800), checking(80), 10, 5)


def main() -> None:
    groups = {
        group.__name__: group
        for group in (
            activation,
            plugin,
            check,
            hook,
            doctor,
            cardless,
            program,
            cycles,
            logs,
            growth,
        )
    }
    if unknown := set(sys.argv[1:]) - set(groups):
        sys.exit(f"no group is named {unknown.pop()}; choose from {', '.join(groups)}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["UV_CACHE_DIR"] = str(DEV / "home/.cache/uv")
    table = Table()
    for name in sys.argv[1:] or groups:
        with tempfile.TemporaryDirectory(dir=DEV) as folder:
            os.environ.update(XDG_CACHE_HOME=f"{folder}/cache", XDG_DATA_HOME=f"{folder}/data")
            groups[name](table, Path(folder))
    sys.exit(1 if table.missed else 0)


if __name__ == "__main__":
    main()
