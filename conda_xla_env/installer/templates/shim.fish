# Written by `conda-xla init`, and taken out by `conda-xla init --remove`.
if __SKIP__
else if not test -x __PYTHON__
    printf 'conda-xla: warning: %s is gone, so __LOSS__\n' __PYTHON__ >&2
else if test -f __LAUNCHER__
    __PYTHON__ -I -S __LAUNCHER__ __ACTION__ fish "$__ROOT__" | source
end
true
