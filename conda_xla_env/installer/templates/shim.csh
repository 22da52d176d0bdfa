# Written by conda-xla init, and taken out by conda-xla init --remove.
if ( ! $?__ROOT__ ) then
else if ( __SKIP__ ) then
else if ( ! -x __PYTHON__ ) then
    /bin/sh -c 'printf "conda-xla: warning: %s is gone, so __LOSS__\n" "$0" >&2' __PYTHON__
else if ( -f __LAUNCHER__ ) then
    __PYTHON__ -I -S __LAUNCHER__ __ACTION__ csh $__ROOT__:q | source /dev/stdin
endif
set status = 0
