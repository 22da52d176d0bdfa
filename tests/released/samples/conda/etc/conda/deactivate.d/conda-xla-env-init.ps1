# Written by `conda-xla init`, and taken out by `conda-xla init --remove`.
if (-not $env:CONDA_XLA_STATE -or [IO.File]::Exists("$env:CONDA_PREFIX/etc/conda/deactivate.d/conda-xla-env.ps1")) {
} elseif (-not [IO.File]::Exists('@PYTHON@')) {
    [Console]::Error.WriteLine('conda-xla: warning: ' + '@PYTHON@' + ' is gone, so the policy cannot be taken back; run conda-xla init again, and open a new shell')
} elseif ([IO.File]::Exists('@PACKAGE_HOME@/conda_xla_env/launch.py')) {
    & ('@PYTHON@') -I -S ('@PACKAGE_HOME@/conda_xla_env/launch.py') deactivate powershell "$env:CONDA_PREFIX" | Invoke-Expression
}
