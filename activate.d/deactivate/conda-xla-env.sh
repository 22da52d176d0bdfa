# shellcheck shell=sh
# conda-xla-env: undoes the XLA policy. Some tools change CONDA_PREFIX before they run this script,
# so the prefix that is recorded in CONDA_XLA_STATE is tried too. The search runs in a subshell, so
# that it leaves no variable behind.
if [ -n "${CONDA_XLA_STATE:-}" ]; then
  eval "$(
    set -- "${CONDA_XLA_STATE#*|}"
    for conda_xla_prefix in "${CONDA_PREFIX:-}" "${1%%|*}"; do
      if [ -x "$conda_xla_prefix/bin/python" ] && [ -f "$conda_xla_prefix/share/conda-xla-env/launch.py" ]; then
        exec "$conda_xla_prefix/bin/python" -I -S "$conda_xla_prefix/share/conda-xla-env/launch.py" deactivate sh
      fi
    done
    printf 'conda-xla: warning: %s is gone, so the policy stays in this shell; open a new shell\n' "${CONDA_PREFIX:-}/bin/python" >&2
  )" || :
fi
