# conda-xla-env: applies this environment's XLA policy.
if test -x "$CONDA_PREFIX/bin/python"
    "$CONDA_PREFIX/bin/python" -I -S "$CONDA_PREFIX/share/conda-xla-env/launch.py" activate fish | source
else
    printf 'conda-xla: warning: %s is gone, so no policy is applied; reinstall python\n' "$CONDA_PREFIX/bin/python" >&2
end
true
