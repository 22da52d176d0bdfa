"""Combines what was imported from several files. A later file overrides an earlier file."""

from collections.abc import Sequence

from conda_xla_env.common.findings import Finding
from conda_xla_env.flags import LIBTPU_FLAGS, SettingKey
from conda_xla_env.importer.convert import Converter, Imported
from conda_xla_env.importer.found import NOWHERE, Found


class Combined:
    def __init__(self, sources: Sequence[Converter]) -> None:
        kept: dict[SettingKey, tuple[Imported, Found]] = {}
        for source in sources:
            for setting in source.settings:
                identity = setting.name.key.identity
                old, old_file = kept.get(identity, (setting, source.found))
                if old.values != setting.values:
                    name, label = old.name.key.name, source.found.label
                    problem = f"this file's value of {name} is left out, as {label} replaces it"
                    remedy = "import this file into a profile if its value matters"
                    old_file.remark(NOWHERE, problem, remedy, name)
                kept[identity] = setting, source.found
            if len(sources) > 1 and not source.settings and not source.found.remarks:
                source.found.remark(NOWHERE, "no setting was found in this file")
        self.settings = [setting for setting, _ in kept.values()]
        self.remarks: list[Finding] = [one for source in sources for one in source.found.remarks]
        self._libtpu_texts = [
            source.flag_texts[LIBTPU_FLAGS]
            for source in sources
            if LIBTPU_FLAGS in source.flag_texts
        ]

    def as_json(self) -> dict[str, str]:
        """Scripts rely on both forms of libtpu's flags: a key for each flag, and the variable."""
        imported = {name.key.name: ",".join(values) for name, values in self.settings}
        if self._libtpu_texts:
            imported.setdefault(LIBTPU_FLAGS, " ".join(self._libtpu_texts))
        return imported
