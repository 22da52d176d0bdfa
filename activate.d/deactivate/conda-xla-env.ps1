# conda-xla-env: undoes the XLA policy. Some tools change CONDA_PREFIX before they run this script,
# so the prefix that is recorded in CONDA_XLA_STATE is tried too.
if ($env:CONDA_XLA_STATE) {
    & {
        $prefix = "$env:CONDA_PREFIX"
        if (-not [IO.File]::Exists("$prefix/share/conda-xla-env/launch.py")) { $prefix = "$env:CONDA_XLA_STATE|".Split('|')[1] }
        if ([IO.File]::Exists("$prefix/bin/python")) {
            & "$prefix/bin/python" -I -S "$prefix/share/conda-xla-env/launch.py" deactivate powershell | Invoke-Expression
        } else {
            [Console]::Error.WriteLine("conda-xla: warning: $prefix/bin/python is gone, so the policy stays in this shell; open a new shell")
        }
    }
}
