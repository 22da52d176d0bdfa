# shellcheck shell=sh
# Written by `conda-xla init`, and taken out by `conda-xla init --remove`.
if false; then
  :
elif [ ! -x '@PYTHON@' ]; then
  printf 'conda-xla: warning: %s is gone, so no policy is applied; run conda-xla init again\n' '@PYTHON@' >&2 || :
elif [ -f '@PACKAGE_HOME@/conda_xla_env/launch.py' ]; then
  eval "$('@PYTHON@' -I -S '@PACKAGE_HOME@/conda_xla_env/launch.py' activate sh "${VIRTUAL_ENV:-}" || :)" || :
fi
