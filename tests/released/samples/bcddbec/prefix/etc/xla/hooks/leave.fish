# Written by `conda-xla init`, and taken out by `conda-xla init --remove`.
if false
else if not test -x '@PYTHON@'
    printf 'conda-xla: warning: %s is gone, so the policy cannot be taken back; run conda-xla init again, and open a new shell\n' '@PYTHON@' >&2
else if test -f '@PACKAGE_HOME@/conda_xla_env/launch.py'
    '@PYTHON@' -I -S '@PACKAGE_HOME@/conda_xla_env/launch.py' leave fish "$VIRTUAL_ENV" | source
end
true
