"""The proxy through which gRPC, and so jax.distributed, would reach the coordinator."""

import ipaddress
from collections.abc import Mapping
from contextlib import suppress

from conda_xla_env.common.findings import Finding
from conda_xla_env.common.masking import masked
from conda_xla_env.diagnosis.results import FAIL, WARN, finding
from conda_xla_env.doctor.cluster.compare import ranges

# gRPC reads these variables in this order, and ignores their upper-case spellings.
VARIABLES = ("grpc_proxy", "https_proxy", "http_proxy")


def proxy_for(host: str, environ: Mapping[str, str]) -> str:
    """The variable that selects a proxy for the host, as NAME=VALUE. Empty if there is none."""
    name = next((name for name in VARIABLES if name in environ), None)
    exempt = environ.get("no_grpc_proxy", environ.get("no_proxy", "")).split(",")
    if name is None or not environ[name] or any(_covers(e.strip(), host) for e in exempt):
        return ""
    return f"{name}={masked(name, environ[name])}"


def _covers(entry: str, host: str) -> bool:
    host = host.strip("[]").lower()
    with suppress(ValueError):
        if ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False):
            return True
    return bool(entry) and host.endswith(entry.lower())


def proxy_findings(proxies: Mapping[int, str], host: str, *, has_failed: bool) -> list[Finding]:
    return [
        finding(
            FAIL if has_failed else WARN,
            f"a proxy stands between {ranges({r for r in proxies if proxies[r] == proxy})} and "
            f"the coordinator: {proxy}",
            "a direct connection, which worked for the doctor's own messages",
            remedy=f"Add {host} to no_proxy, or unset {proxy.partition('=')[0]}.",
        )
        for proxy in dict.fromkeys(filter(None, proxies.values()))
    ]
