# Written by `conda-xla init`, and taken out by `conda-xla init --remove`.
if ($false) {
} elseif (-not [IO.File]::Exists('@PYTHON@')) {
    [Console]::Error.WriteLine('conda-xla: warning: ' + '@PYTHON@' + ' is gone, so the policy cannot be taken back; run conda-xla init again, and open a new shell')
} elseif ([IO.File]::Exists('@PACKAGE_HOME@/conda_xla_env/launch.py')) {
    & ('@PYTHON@') -I -S ('@PACKAGE_HOME@/conda_xla_env/launch.py') leave powershell "$env:VIRTUAL_ENV" | Invoke-Expression
}
