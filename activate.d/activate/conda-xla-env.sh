# shellcheck shell=sh
# conda-xla-env: applies this environment's XLA policy.
if [ -x "${CONDA_PREFIX:-}/bin/python" ]; then
  eval "$("$CONDA_PREFIX/bin/python" -I -S "$CONDA_PREFIX/share/conda-xla-env/launch.py" activate sh || :)" || :
else
  printf 'conda-xla: warning: %s is gone, so no policy is applied; reinstall python\n' "${CONDA_PREFIX:-}/bin/python" >&2 || :
  case "${CONDA_XLA_STRICT:-0}" in 0 | false | no | off) ;; *) return 1 ;; esac
fi
