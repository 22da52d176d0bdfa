"""The features of a pixi environment. Activation uses this, so it imports nothing heavy."""

from typing import Any


def features_of(document: Any, environment: str | None) -> list[tuple[str, Any]]:
    """The names and tables of a pixi environment's features. The default feature comes last, and
    its name is empty."""
    document = document.get("tool", {}).get("pixi", document)
    chosen = document.get("environments", {}).get(environment, [])
    chosen = {"features": chosen} if isinstance(chosen, list) else chosen
    tables = document.get("feature", {})
    features = [(name, tables.get(name, {})) for name in chosen.get("features", ())]
    return features if chosen.get("no-default-feature") else [*features, ("", document)]
