# conda-xla-env: takes the XLA policy back. Some hosts have changed CONDA_PREFIX by now, so the
# prefix in the state is tried too.
if ($env:CONDA_XLA_STATE) {
    & {
        $prefix = "$env:CONDA_PREFIX"
        if (-not [IO.File]::Exists("$prefix/share/conda-xla-env/launch.py")) { $prefix = "$env:CONDA_XLA_STATE|".Split('|')[1] }
        if ([IO.File]::Exists("$prefix/bin/python")) {
            & "$prefix/bin/python" -I -S "$prefix/share/conda-xla-env/launch.py" deactivate powershell | Invoke-Expression
        } else {
            [Console]::Error.WriteLine("conda-xla: warning: $prefix/bin/python is gone, so the policy stays in this shell; open a new one")
        }
    }
}
