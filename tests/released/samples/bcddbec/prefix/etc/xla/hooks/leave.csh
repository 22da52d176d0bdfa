# Written by conda-xla init, and taken out by conda-xla init --remove.
if ( ! $?VIRTUAL_ENV ) then
else if ( 0 ) then
else if ( ! -x '@PYTHON@' ) then
    /bin/sh -c 'printf "conda-xla: warning: %s is gone, so the policy cannot be taken back; run conda-xla init again, and open a new shell\n" "$0" >&2' '@PYTHON@'
else if ( -f '@PACKAGE_HOME@/conda_xla_env/launch.py' ) then
    '@PYTHON@' -I -S '@PACKAGE_HOME@/conda_xla_env/launch.py' leave csh $VIRTUAL_ENV:q | source /dev/stdin
endif
set status = 0
