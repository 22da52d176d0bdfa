# conda-xla-env: undoes the XLA policy. Some tools change CONDA_PREFIX before they run this script,
# so the prefix that is recorded in CONDA_XLA_STATE is tried too.
if test -n "$CONDA_XLA_STATE"
    set -l prefix "$CONDA_PREFIX"
    test -f "$prefix/share/conda-xla-env/launch.py"; or set prefix (string split '|' -- "$CONDA_XLA_STATE")[2]
    if test -x "$prefix/bin/python"
        "$prefix/bin/python" -I -S "$prefix/share/conda-xla-env/launch.py" deactivate fish | source
    else
        printf 'conda-xla: warning: %s is gone, so the policy stays in this shell; open a new shell\n' "$prefix/bin/python" >&2
    end
end
true
