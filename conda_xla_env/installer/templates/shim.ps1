# Written by `conda-xla init`, and taken out by `conda-xla init --remove`.
if (__SKIP__) {
} elseif (-not [IO.File]::Exists(__PYTHON__)) {
    [Console]::Error.WriteLine('conda-xla: warning: ' + __PYTHON__ + ' is gone, so __LOSS__')
} elseif ([IO.File]::Exists(__LAUNCHER__)) {
    & (__PYTHON__) -I -S (__LAUNCHER__) __ACTION__ powershell "$env:__ROOT__" | Invoke-Expression
}
