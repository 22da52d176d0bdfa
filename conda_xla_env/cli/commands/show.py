import argparse
import os
from typing import Any

from conda_xla_env.cli import output, tables
from conda_xla_env.cli.call import Call, add_card_option, add_job_options, add_strict_option
from conda_xla_env.cli.output import Prose
from conda_xla_env.common.locations import Source
from conda_xla_env.effective.policy import EffectivePolicy
from conda_xla_env.exporter import markdown
from conda_xla_env.flags import grammar
from conda_xla_env.lint.verdict import Verdict, with_errors_of_the_policy_only
from conda_xla_env.policy.model import Setting
from conda_xla_env.policy.resolve import Resolved


def configure(parser: argparse.ArgumentParser) -> None:
    tables.add_format_options(parser)
    add_job_options(parser)
    add_card_option(parser)
    add_strict_option(parser)


def execute(call: Call) -> int:
    as_markdown = tables.wants_markdown(call)
    effective = call.effective()
    # An environment that is used only through `run` or `export` needs no wiring.
    findings = [found for found in Verdict(effective).findings if found.code != "not-wired"]
    findings = with_errors_of_the_policy_only(findings, effective)
    if as_markdown:
        return tables.deliver(call, _markdown(effective), findings)
    document: dict[str, Any] = {
        "prefix": effective.prefix,
        "jaxlib": effective.facts.version("jaxlib"),
        "profiles": effective.resolution.profiles,
        "program_flags": effective.resolution.program_flags,
        "settings": [_describe(resolved, effective) for resolved in effective.resolution.settings],
        "variables": effective.variables(),
        "searched": [
            {"layer": source.layer, "path": source.path, "status": _file_status(source, effective)}
            for source in effective.resolution.sources
        ],
    }
    if not call.wants_json:
        _print(document, call)
    return output.finish(call, document, [], findings)


def _file_status(source: Source, effective: EffectivePolicy) -> str:
    if source.is_absent:
        return "absent"
    if source not in effective.resolution.used:
        return "skipped"
    return "invalid" if source in effective.resolution.invalid else "read"


def _provenance(setting: Setting) -> dict[str, Any]:
    return {
        "value": tables.written_value(setting),
        "layer": setting.layer,
        "file": setting.origin.file,
        "line": setting.origin.line,
        "preset": setting.preset or None,
        "profile": setting.profile or None,
    }


def _describe(resolved: Resolved, effective: EffectivePolicy) -> dict[str, Any]:
    setting, plan = resolved.setting, effective.plan
    key = setting.key
    why = resolved.withheld or plan.withheld.get(key)
    status = "withdrawn" if setting.values is None else "withheld" if why else "applied"
    described = {"name": key.name, **_provenance(setting)}
    if words := plan.words.get(key):
        texts = [grammar.tokenize(word)[0].value for word in words] if key.is_flag else words
        described["value"] = ",".join("true" if text is None else text for text in texts)
    return described | {
        "status": "yielded" if key in plan.yielded else status,
        "withheld": why.reason if why else None,
        "enforced": resolved.choice.enforced_at is not None,
        "reason": setting.reason or None,
        "adds_to": [_provenance(kept) for kept in resolved.choice.adds_to],
        "overrode": [_provenance(loser) for loser in resolved.choice.overrode],
    }


def _place(described: dict[str, Any], prefix: str) -> str:
    file = described["file"].removeprefix(prefix + "/")
    within = ", ".join(
        f"{kind} {described[kind]}" for kind in ("profile", "preset") if described[kind]
    )
    return f"{file}:{described['line']}" + (f" ({within})" if within else "")


def _shown(value: str | None) -> str:
    return "null" if value is None else value.replace("\n", "\\n") or '""'


def _print(document: dict[str, Any], call: Call) -> None:
    prefix, jaxlib = document["prefix"], document["jaxlib"]
    output.say(f"{prefix} ({f'jaxlib {jaxlib}' if jaxlib else 'no jaxlib'})", "")
    for setting in document["settings"]:
        status = {
            "yielded": "not used, because your own value stands",
            "withheld": f"withheld: {setting['withheld']}",
        }.get(setting["status"])
        origin = f"from {_place(setting, prefix)}" + (", enforced" if setting["enforced"] else "")
        losers = [
            f"overrides {_shown(o['value'])} from {_place(o, prefix)}" for o in setting["overrode"]
        ]
        kept = [
            f"adds to {_shown(o['value'])} from {_place(o, prefix)}" for o in setting["adds_to"]
        ]
        output.say(f"{setting['name']} = {_shown(setting['value'])}")
        output.say(*(Prose(f"    {text}") for text in (origin, setting["reason"]) if text))
        # These lines are not wrapped, because they contain values.
        output.say(*(f"    {text}" for text in (*kept, *reversed(losers))))
        if status:
            output.say(Prose(f"    {status}"))
    if not document["settings"]:
        one = f"{call.program} set {call.target_option}NAME=VALUE"
        several = f"{call.program} preset add {call.target_option}P"
        output.say(Prose(f"No settings. `{one}` or `{several}` adds one."))
    if document["variables"]:
        output.say("", "Variables:", *(f"  {n}={v}" for n, v in document["variables"].items()))
    if document["profiles"]:
        output.say("", Prose(f"Profiles: {', '.join(document['profiles'])}"))
    output.say("", "Searched:")
    for source in document["searched"]:
        is_skipped = source["status"] == "skipped"
        why = " (this environment has no jaxlib or policy)" if is_skipped else ""
        lead = f"  {source['layer']:<12} {source['status']:<8} "
        output.print_wrapped(source["path"] + why, lead)


def _markdown(effective: EffectivePolicy) -> str:
    rows = []
    for resolved in effective.resolution.settings:
        setting = resolved.setting
        if setting.values is not None:
            place = f"{os.path.basename(setting.origin.file)}:{setting.origin.line}"
            origin = f"preset {setting.preset}" if setting.preset else f"{setting.layer}, {place}"
            origin += ", enforced" if resolved.choice.enforced_at else ""
            origin += "; withheld on this release" if resolved.withheld else ""
            rows.append([*tables.setting_cells(setting), markdown.text(origin)])
    return markdown.table(["Setting", "Value", "Why", "From"], rows)
