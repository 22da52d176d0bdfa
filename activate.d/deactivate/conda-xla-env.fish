# conda-xla-env: takes the XLA policy back. Some hosts have changed CONDA_PREFIX by now, so the
# prefix in the state is tried too.
if test -n "$CONDA_XLA_STATE"
    set -l prefix "$CONDA_PREFIX"
    test -f "$prefix/share/conda-xla-env/launch.py"; or set prefix (string split '|' -- "$CONDA_XLA_STATE")[2]
    if test -x "$prefix/bin/python"
        "$prefix/bin/python" -I -S "$prefix/share/conda-xla-env/launch.py" deactivate fish | source
    else
        printf 'conda-xla: warning: %s is gone, so the policy stays in this shell; open a new one\n' "$prefix/bin/python" >&2
    end
end
true
