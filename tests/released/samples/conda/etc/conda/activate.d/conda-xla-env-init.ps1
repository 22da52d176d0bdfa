# Written by `conda-xla init`, and taken out by `conda-xla init --remove`.
if ([IO.File]::Exists("$env:CONDA_PREFIX/etc/conda/activate.d/conda-xla-env.ps1")) {
} elseif (-not [IO.File]::Exists('@PYTHON@')) {
    [Console]::Error.WriteLine('conda-xla: warning: ' + '@PYTHON@' + ' is gone, so no policy is applied; run conda-xla init again')
} elseif ([IO.File]::Exists('@PACKAGE_HOME@/conda_xla_env/launch.py')) {
    & ('@PYTHON@') -I -S ('@PACKAGE_HOME@/conda_xla_env/launch.py') activate powershell "$env:CONDA_PREFIX" | Invoke-Expression
}
