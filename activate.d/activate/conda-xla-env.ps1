# conda-xla-env: applies this environment's XLA policy.
if ([IO.File]::Exists("$env:CONDA_PREFIX/bin/python")) {
    & "$env:CONDA_PREFIX/bin/python" -I -S "$env:CONDA_PREFIX/share/conda-xla-env/launch.py" activate powershell | Invoke-Expression
} else {
    [Console]::Error.WriteLine("conda-xla: warning: $env:CONDA_PREFIX/bin/python is gone, so no policy is applied; reinstall python")
}
