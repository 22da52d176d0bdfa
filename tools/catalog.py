"""Regenerates conda_xla_env/flags/data/{jaxlib,jax}.json from the wheels that pip can see."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from packaging.version import Version

ROOT = Path(__file__).resolve().parents[1]
OLDEST = Version("0.4.35")
Answer = dict[str, dict[str, Any]]


def releases_of(package: str) -> list[str]:
    command = [sys.executable, "-m", "pip", "index", "versions", package]
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    versions = re.findall(r"[\d.]+", listing.partition("Available versions:")[2].splitlines()[0])
    return sorted((version for version in versions if Version(version) >= OLDEST), key=Version)


def ask(package: str, version: str) -> Answer:
    venv = ROOT / ".dev" / "catalog" / f"{package}-{version}"
    subprocess.run(["uv", "venv", "-q", "--allow-existing", "-p", sys.executable, venv], check=True)
    subprocess.run(["uv", "pip", "install", "-q", "-p", venv, f"{package}=={version}"], check=True)
    probe = ROOT / "conda_xla_env" / "probes" / f"ask_{package}.py"
    clean = {name: os.environ[name] for name in os.environ if not name.startswith(("JAX", "XLA"))}
    output = subprocess.check_output([venv / "bin/python", "-I", "-W", "ignore", probe], env=clean)
    answer: Answer = json.loads(output.splitlines()[-1])
    print(f"{package} {version}: {len(answer)} names", flush=True)
    return answer


def as_spans(answers: dict[str, Answer]) -> dict[str, list[dict[str, Any]]]:
    spans: dict[str, list[dict[str, Any]]] = {}
    previous: Answer = {}
    for version, answer in answers.items():
        for name, description in answer.items():
            if previous.get(name) == description:
                spans[name][-1]["to"] = version
            else:
                known = {key: value for key, value in description.items() if value != []}
                spans.setdefault(name, []).append({"from": version, "to": version} | known)
        previous = answer
    return spans


def write(package: str, answers: dict[str, Answer]) -> None:
    """One span a line, so that a diff shows what a release changed."""
    names = ",\n".join(
        f'"{name}": [' + ",\n  ".join(json.dumps(s, separators=(",", ":")) for s in spans) + "]"
        for name, spans in sorted(as_spans(answers).items())
    )
    text = f'{{"releases": {json.dumps(list(answers))},\n"names": {{\n{names}\n}}}}\n'
    (ROOT / "conda_xla_env" / "flags" / "data" / f"{package}.json").write_text(text)


def main() -> None:
    for package in ("jaxlib", "jax"):
        versions = releases_of(package)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            answers = pool.map(ask, [package] * len(versions), versions)
            write(package, dict(zip(versions, answers, strict=True)))


if __name__ == "__main__":
    main()
