#!/usr/bin/env bash
# The body of `./dev demo`. Its argument is a conda that has the plugin and an environment "train".
set -euo pipefail

base=$1
show() {
  printf '\n$ %s\n' "$1"
  eval "$1"
}

eval "$("$base/bin/conda" shell.bash hook)"
mkdir -p "$base/envs/train/etc/xla"
cat >"$base/envs/train/etc/xla/policy.yaml" <<'END'
presets: [deterministic, dali]
gc_guard: log
jax:
  enable_x64: true
END

# shellcheck disable=SC2016 # these lines are printed as they stand, and then run
{
  show 'conda xla init -n train'
  show 'export XLA_FLAGS=--xla_gpu_autotune_level=2; conda activate train'
  show 'cat "$CONDA_PREFIX/etc/xla/policy.yaml"'
  show 'echo "$XLA_FLAGS"'
  show 'python -c "import jax; print(jax.config.jax_array_garbage_collection_guard, jax.numpy.ones(1).dtype)"'
  show 'conda deactivate; echo "$XLA_FLAGS"'
  show 'conda activate train; conda xla doctor'
}
