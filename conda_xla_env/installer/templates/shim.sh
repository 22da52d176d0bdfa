# shellcheck shell=sh disable=SC2152
# Written by `conda-xla init`, and taken out by `conda-xla init --remove`.
if __SKIP__; then
  :
elif [ ! -x __PYTHON__ ]; then
  printf 'conda-xla: warning: %s is gone, so __LOSS__\n' __PYTHON__ >&2 || :
  case "${CONDA_XLA_STRICT:-0}" in 0 | false | no | off) ;; *) return __STATUS__ ;; esac
elif [ -f __LAUNCHER__ ]; then
  eval "$(__PYTHON__ -I -S __LAUNCHER__ __ACTION__ sh "${__ROOT__:-}" || :)" || :
fi
