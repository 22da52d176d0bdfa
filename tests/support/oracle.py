"""What a real jaxlib makes of XLA_FLAGS. It shares no code with the product's own probe."""

import json

from support.tools import installed, run

SCRIPT = """
import hashlib, json, os, resource, sys
from jaxlib import xla_client

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
for text in json.load(sys.stdin):
    if os.fork() == 0:
        os.environ["XLA_FLAGS"] = text
        digest = hashlib.sha1(xla_client.CompileOptions().SerializeAsString()).hexdigest()
        os.write(1, f"meaning {digest}\\n".encode())
        os._exit(0)
    if os.wait()[1]:
        os.write(1, b"meaning \\n")
"""


def meanings(release, texts):
    """A digest of the CompileOptions for each text, or None where jaxlib dies."""
    python = installed(f"jax/{release}", "bin/python")
    done = run(python, "-W", "ignore", "-c", SCRIPT, input=json.dumps(texts), errors="replace")
    found = [line[8:] or None for line in done.stdout.split("\n") if line.startswith("meaning ")]
    assert len(found) == len(texts)
    return found
