"""Settings of a project that make a process load or run a file.

Admins need some of these settings, so they are applied. But a project's file comes with a clone,
and the user may never have read it.
"""

import re

from conda_xla_env.common import locations
from conda_xla_env.common.findings import Finding
from conda_xla_env.flags.data_files import read_data
from conda_xla_env.policy.model import Setting

# The user already runs the code that is installed in the environment.
_IN_THE_ENVIRONMENT = r"\$(CONDA_PREFIX|\{CONDA_PREFIX\})(/\w[\w.+-]*)*/?"


def check_loader(setting: Setting) -> Finding | None:
    if setting.layer != locations.PROJECT:
        return None
    texts = [value.text or "" for value in setting.values or ()]
    texts = [text for text in texts if not re.fullmatch(_IN_THE_ENVIRONMENT, text)]
    for names, loader in read_data("loaders.yaml").items():
        if re.fullmatch(names, setting.name) and any(
            re.fullmatch(loader.get("only", ".+"), text, re.DOTALL) for text in texts
        ):
            problem = (
                f"the project sets {setting.name}, which makes your programs {loader['effect']}"
            )
            remedy = (
                "if you trust the value, move it to the environment's own policy or to the "
                "site's policy; otherwise delete it"
            )
            origin = str(setting.origin)
            return Finding("loads-code", "warning", problem, remedy, setting.name, origin)
    return None
