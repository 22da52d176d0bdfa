"""Registers with conda. Every conda command imports this module, so other imports are lazy."""

from collections.abc import Iterator, Sequence

from conda.plugins import hookimpl
from conda.plugins.types import CondaHealthCheck, CondaPostCommand, CondaSubcommand


def _run(arguments: Sequence[str]) -> int:
    import os
    import sys

    from conda.base.context import context

    from conda_xla_env.cli.main import main
    from conda_xla_env.environment.target import CondaLayout

    # conda's parser swallows a --, which `run` needs.
    if "xla" in sys.argv:
        arguments = sys.argv[sys.argv.index("xla") + 1 :]
    layout = CondaLayout(context.root_prefix, [os.fspath(path) for path in context.envs_dirs])
    return main(list(arguments), "conda xla", layout)


def _after_change(command: str) -> None:
    from conda.base.context import context

    if context.dry_run:
        return
    from conda_xla_env.cli import conda_hooks

    prefix = str(context.target_prefix)
    if command not in ("install", "update"):  # newer releases of conda run `env create` as `create`
        options = context._argparse_args
        given = options.get("file") or []
        files = [given] if isinstance(given, str) else given
        files = [path for path in files if path.lower().endswith((".yml", ".yaml"))]
        if not files:
            return
        # Without these options, conda's context names the active environment, not the new one.
        if not (options.get("name") or options.get("prefix")):
            from conda.base.context import locate_prefix_by_name

            prefix = conda_hooks.prefix_named_in(files[0], locate_prefix_by_name, prefix)
        if not prefix:
            return
        conda_hooks.link_project(prefix, files)
    conda_hooks.warn_of_losses(prefix)


def _health(prefix: str, verbose: bool) -> None:
    from conda_xla_env.cli.conda_hooks import print_health

    print_health(str(prefix))


@hookimpl  # type: ignore[untyped-decorator]
def conda_subcommands() -> Iterator[CondaSubcommand]:
    # With no configure_parser, conda hands the arguments over unparsed and builds nothing for us.
    summary = "Manage the XLA and JAX settings of an environment."
    yield CondaSubcommand(name="xla", summary=summary, action=_run)


@hookimpl  # type: ignore[untyped-decorator]
def conda_post_commands() -> Iterator[CondaPostCommand]:
    commands = {"install", "update", "create", "env_create", "env_update"}
    yield CondaPostCommand(name="conda-xla-env", action=_after_change, run_for=commands)


@hookimpl  # type: ignore[untyped-decorator]
def conda_health_checks() -> Iterator[CondaHealthCheck]:
    yield CondaHealthCheck(name="xla-policy", action=_health)
