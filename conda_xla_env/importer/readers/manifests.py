"""The YAML formats: environment.yml, Compose, Kubernetes and GitHub workflows."""

import re
from collections.abc import Iterator

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from conda_xla_env.flags import MAX_VARIABLE_BYTES
from conda_xla_env.importer.found import (
    NO_FLAGS_YET,
    NOWHERE,
    TEMPLATE_MARK,
    UNKNOWABLE,
    Found,
    lines,
    with_literal_tilde,
)
from conda_xla_env.importer.readers.shell_words import IMAGE, Scanner
from conda_xla_env.policy import document
from conda_xla_env.policy.model import PolicyError

Entries = dict[str, tuple[Node, Node]]  # the key's node and the value's


def read_yaml(found: Found) -> None:
    reader = ManifestReader(found)
    try:
        roots = document.compose_all(found.label, found.text)
    except PolicyError:
        if not TEMPLATE_MARK.search(found.text):
            raise
        problem = "this file is a template, which becomes YAML only when it is rendered"
        remedy = "render it first, as with `helm template`, and import the result"
        return found.remark(NOWHERE, problem, remedy)
    tops = [{key.lower(): pair for key, pair in reader.entries(root).items()} for root in roots]
    if any("apiversion" in top or "containers" in top for top in tops):
        return reader.kubernetes(roots)
    for top in tops:
        if "services" in top:
            reader.compose(top["services"][1])
        elif "jobs" in top and ("on" in top or "env" in top or "runs-on" in found.text):
            reader.workflow(top)
        elif top.keys() & {"variables", "dependencies", "channels"} and "stages" not in top:
            reader.environment_yml(top)
        elif top:
            problem = "this is YAML of a kind that is not read"
            remedy = "give an environment.yml, a Compose file, a Kubernetes manifest or a workflow"
            found.remark(NOWHERE, problem, remedy)


def _span(first: Node, last: Node) -> range:
    start, end = first.start_mark.line, last.end_mark.line - (last.end_mark.column == 0)
    return lines(start + 1, max(start, end) + 1)  # an alias has the position of its anchor


def _items(node: Node | None) -> list[Node]:
    return list(node.value) if isinstance(node, SequenceNode) else []


def _text(node: Node | None) -> str:
    is_text = isinstance(node, ScalarNode) and not node.tag.endswith(":null")
    return str(node.value) if node and is_text else UNKNOWABLE


class ManifestReader:
    def __init__(self, found: Found) -> None:
        self.found = found
        self._entries: dict[int, Entries] = {}

    def entries(self, node: Node | None) -> Entries:
        if not isinstance(node, MappingNode):
            return {}
        if id(node) not in self._entries:
            own: Entries = {}
            merged = self._entries[id(node)] = {}  # an anchor may merge itself
            for key, value in node.value:
                if key.tag.endswith(":merge"):
                    for other in reversed(_items(value) or [value]):
                        merged.update(self.entries(other))
                else:
                    own[_text(key)] = key, value
            merged.update(own)
        return self._entries[id(node)]

    def get(self, node: Node | None, key: str) -> Node | None:
        return self.entries(node).get(key, (None, None))[1]

    def environment_yml(self, top: Entries) -> None:
        _, section = top.get("variables", (None, None))
        for name, (key, value) in self.entries(section).items():
            self._assign(name, _text(value).replace("$", "$$"), _span(key, value))

    def compose(self, services: Node) -> None:
        named = self.entries(services)
        for service, (_, body) in named.items():
            scope = f"for the service {service}" if len(named) > 1 else ""
            section = self.get(body, "environment")
            written = [(n, _text(v), _span(k, v)) for n, (k, v) in self.entries(section).items()]
            for item in _items(section):
                name, equals, value = _text(item).partition("=")
                written.append((name, value if equals else UNKNOWABLE, _span(item, item)))
            for name, value, where in written:
                self._assign(name, _interpolated(value), where, scope)
            self._not_followed(body, "env_file")
            self._not_followed(body, "extends")

    def kubernetes(self, roots: list[Node]) -> None:
        containers = [one for root in roots for one in self._containers(root)]
        for container in containers:
            container_name = _text(self.get(container, "name"))
            scope = f"for the container {container_name}" if len(containers) > 1 else ""
            known: dict[str, str] = {}
            for entry in _items(self.get(container, "env")):
                name, value = _text(self.get(entry, "name")), self.get(entry, "value")
                is_empty = value is None and "valueFrom" not in self.entries(entry)
                known[name] = "" if is_empty else _with_references(_text(value), known)
                nodes = [node for pair in self.entries(entry).values() for node in pair] or [entry]
                self._assign(name, known[name], _span(nodes[0], nodes[-1]), scope)
            self._not_followed(container, "envFrom")

    def _containers(self, root: Node) -> Iterator[Node]:
        waiting, seen = [root], set()
        while waiting:
            node = waiting.pop()
            if id(node) not in seen:
                seen.add(id(node))
                yield from _items(self.get(node, "containers"))
                waiting += reversed([v for _, v in self.entries(node).values()] or _items(node))

    def workflow(self, top: Entries) -> None:
        self._workflow_variables(top.get("env", (None, None))[1], "")
        jobs = self.entries(top["jobs"][1])
        for name, (_, job) in jobs.items():
            for holder in (self.get(job, "container"), job):
                scope = f"for the job {name}" if len(jobs) > 1 else ""
                self._workflow_variables(self.get(holder, "env"), scope)
            for step in _items(self.get(job, "steps")):
                self._workflow_variables(self.get(step, "env"), f"for one step of the job {name}")

    def _workflow_variables(self, section: Node | None, scope: str) -> None:
        for name, (key, value) in self.entries(section).items():
            text = re.sub(r"\$\{\{[^\n}]{0,999}(\}\})?", UNKNOWABLE, _text(value))
            self._assign(name, text.replace("$", "$$"), _span(key, value), scope)

    def _assign(self, name: str, value: str, where: range, scope: str = "") -> None:
        self.found.assign(name, with_literal_tilde(value.rstrip("\n")), where, scope)

    def _not_followed(self, node: Node, name: str) -> None:
        if entry := self.entries(node).get(name):
            where = _span(entry[0], entry[0])
            self.found.remark(where, f"{name} is not followed", "import what it names too")


def _interpolated(value: str) -> str:
    """Compose expands $NAME from the caller's environment, much as a policy does."""
    if "$" not in value:
        return value
    quoted = re.sub(r'\\|"|\$\$', lambda found: "\\" + found[0][0], value)
    return Scanner(f'"{quoted}"', {**NO_FLAGS_YET}, IMAGE).rest_as_one_word()


def _with_references(value: str, known: dict[str, str]) -> str:
    """Kubernetes expands $(NAME) of an earlier entry, and reads $$ as a dollar sign."""
    parts, size = re.split(r"(\$\$|\$\(\w+\)|\$)", value), 0
    for at in range(1, len(parts), 2):
        parts[at] = known.get(parts[at][2:-1], UNKNOWABLE) if "(" in parts[at] else "$$"
        size += len(parts[at])
    return "".join(parts) if size <= MAX_VARIABLE_BYTES else UNKNOWABLE
