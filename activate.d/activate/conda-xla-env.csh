# conda-xla-env: applies the XLA policy of this environment.
if ( -x $CONDA_PREFIX:q/bin/python ) then
    $CONDA_PREFIX:q/bin/python -I -S $CONDA_PREFIX:q/share/conda-xla-env/launch.py activate csh | source /dev/stdin
else
    /bin/sh -c 'printf "conda-xla: warning: %s is gone, so no policy is applied; reinstall python\n" "$0" >&2' $CONDA_PREFIX:q/bin/python
endif
set status = 0
