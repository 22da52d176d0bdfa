"""Tiny wheels in a local folder, for tests of a real resolver that need no network."""

import hashlib
import os
import zipfile
from pathlib import Path


class Wheels:
    """The folder becomes the only source of packages, for uv and for pip."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir()
        settings = self.folder.with_name("uv.toml")
        settings.write_text(f'no-index = true\nfind-links = ["{self.folder}"]\n')
        os.environ.update(
            UV_CONFIG_FILE=str(settings),
            UV_CACHE_DIR=str(self.folder.with_name("uv-cache")),
            PIP_NO_INDEX="1",
            PIP_FIND_LINKS=str(self.folder),
        )

    def add(self, name, version, *needs, code="", files=None, script=False):
        module = name.replace("-", "_")
        record = f"{module}-{version}.dist-info"
        fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        fields += [f"Requires-Dist: {need}" for need in needs]
        fields += [
            f"Provides-Extra: {n.split('extra == ')[1][1:-1]}" for n in needs if "extra" in n
        ]
        contents = {
            f"{module}/__init__.py": f"__version__ = {version!r}\n{code}",
            f"{record}/METADATA": "\n".join(fields) + "\n",
            f"{record}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            **(files or {}),
        }
        if script:
            contents[f"{record}/entry_points.txt"] = f"[console_scripts]\n{name} = {module}:main\n"
        rows = [f"{path},,{len(os.fsencode(content))}\n" for path, content in contents.items()]
        contents[f"{record}/RECORD"] = "".join(rows) + f"{record}/RECORD,,\n"
        with zipfile.ZipFile(self.folder / f"{module}-{version}-py3-none-any.whl", "w") as wheel:
            for path, content in contents.items():
                wheel.writestr(path, content)

    def publish(self, days, otherwise):
        """Makes the folder an index that dates its wheels. `days` has keys such as jax-0.7.1."""
        index = self.folder.with_name("index")
        for wheel in self.folder.iterdir():
            module, version, *_ = wheel.name.split("-")
            day = days.get(f"{module}-{version}", otherwise)
            link = f'href="{wheel.as_uri()}" data-upload-time="{day}T12:00:00Z"'
            (folder := index / module.replace("_", "-")).mkdir(parents=True, exist_ok=True)
            with open(folder / "index.html", "a") as page:
                page.write(f"<a {link}>{wheel.name}</a>\n")
        Path(os.environ["UV_CONFIG_FILE"]).write_text(f'index-url = "{index.as_uri()}"\n')

    def add_jax(self, version, code=""):
        """These stand in for JAX's packages where only their metadata and their import count."""
        extra = f'jax-cuda12-plugin=={version}; extra == "cuda12-local"'
        parts = {f"jax/scipy/{name}.py": "" for name in ("__init__", "linalg", "special")}
        self.add("jax", version, f"jaxlib=={version}", extra, code=code, files=parts)
        self.add("jaxlib", version)
        self.add("jax-cuda12-plugin", version)


def checksums(folder):
    """Every file, link and folder below it, with its content, mode and time of change."""
    found = {}
    for path in Path(folder).rglob("*"):
        status = path.lstat()
        content = os.readlink(path) if path.is_symlink() else None
        if content is None and path.is_file():
            content = hashlib.sha256(path.read_bytes()).hexdigest()
        found[str(path)] = content, status.st_mode, status.st_mtime_ns
    return found
