# shellcheck shell=sh
# Written by `conda-xla init`, and taken out by `conda-xla init --remove`.
if false; then
  :
elif [ ! -x '@PYTHON@' ]; then
  printf 'conda-xla: warning: %s is gone, so the policy cannot be taken back; run conda-xla init again, and open a new shell\n' '@PYTHON@' >&2 || :
elif [ -f '@PACKAGE_HOME@/conda_xla_env/launch.py' ]; then
  eval "$('@PYTHON@' -I -S '@PACKAGE_HOME@/conda_xla_env/launch.py' leave sh "${VIRTUAL_ENV:-}" || :)" || :
fi
