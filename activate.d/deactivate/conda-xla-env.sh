# shellcheck shell=sh
# conda-xla-env: takes the XLA policy back. Some hosts have changed CONDA_PREFIX by now, so the
# prefix in the state is tried too. All of it runs in a subshell, which leaves no variable behind.
if [ -n "${CONDA_XLA_STATE:-}" ]; then
  eval "$(
    set -- "${CONDA_XLA_STATE#*|}"
    for conda_xla_prefix in "${CONDA_PREFIX:-}" "${1%%|*}"; do
      if [ -x "$conda_xla_prefix/bin/python" ] && [ -f "$conda_xla_prefix/share/conda-xla-env/launch.py" ]; then
        exec "$conda_xla_prefix/bin/python" -I -S "$conda_xla_prefix/share/conda-xla-env/launch.py" deactivate sh
      fi
    done
    printf 'conda-xla: warning: %s is gone, so the policy stays in this shell; open a new one\n' "${CONDA_PREFIX:-}/bin/python" >&2
  )" || :
fi
