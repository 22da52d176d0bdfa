# conda-xla-env: undoes the XLA policy.
if ( $?CONDA_XLA_STATE && $?CONDA_PREFIX ) then
    if ( -x $CONDA_PREFIX:q/bin/python ) then
        $CONDA_PREFIX:q/bin/python -I -S $CONDA_PREFIX:q/share/conda-xla-env/launch.py deactivate csh | source /dev/stdin
    else
        /bin/sh -c 'printf "conda-xla: warning: %s is gone, so the policy stays in this shell; open a new shell\n" "$0" >&2' $CONDA_PREFIX:q/bin/python
    endif
endif
set status = 0
