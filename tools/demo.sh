#!/usr/bin/env bash
# The body of `./dev demo`. Its argument is a conda that has the plugin and an environment "train".
set -euo pipefail

base=$1
show() {
  printf '\n$ %s\n' "$1"
  eval "$1"
}

eval "$("$base/bin/conda" shell.bash hook)"
project=$base/envs/train/project
mkdir -p "$project"
cp "$(dirname "$0")"/../tests/programs/{attention,routing}.py "$project"
cd "$project"
cat >xla.yaml <<'END'
presets: [deterministic, dali]
program_flags: merge
jax: {enable_x64: true}
profiles:
  sharding: {presets: [cpu-sharding]}
END
cat >train.py <<'END'
import os

os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0"  # would throw the policy away
import jax

print(len(jax.devices()), jax.numpy.ones(1).dtype, os.environ["XLA_FLAGS"])
END

# shellcheck disable=SC2016 # these lines are printed as they stand, and then run
{
  show 'cat xla.yaml train.py'
  show 'conda xla init -n train --project'
  show 'export XLA_FLAGS=--xla_gpu_autotune_level=2; conda activate train; echo "$XLA_FLAGS"'
  printf '\nWith no GPU, JAX first logs a traceback about CUDA. The last line is the output.\n'
  show 'python train.py'
  show 'CONDA_XLA_PROFILE=sharding python train.py'
  show 'conda deactivate; echo "$XLA_FLAGS"'
  show 'conda activate train; conda xla doctor --card a100-40gb'
  printf '\nThe doctor now examines two programs with faults, so it is meant to fail twice.\n'
  show 'conda xla doctor program-memory --card a100-40gb --compile-only -- python attention.py 12 4096 || true'
  show 'conda xla preset remove deterministic; conda xla set xla_gpu_deterministic_ops=true'
  show 'conda xla doctor program-results --card a100-40gb:8 -- python routing.py || true'
}
