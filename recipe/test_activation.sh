#!/usr/bin/env bash
# The package's own test: its shims apply a policy, and take it back.
set -euo pipefail

run_shim() {
  # shellcheck source=/dev/null
  . "$CONDA_PREFIX/etc/conda/$1.d/conda-xla-env.sh"
}

for step in activate deactivate; do
  for extension in sh fish csh ps1; do
    test -f "$CONDA_PREFIX/etc/conda/$step.d/conda-xla-env.$extension"
  done
done

conda-xla set xla_gpu_enable_command_buffer= gc_guard=log
export XLA_FLAGS=--xla_dump_hlo_as_text

run_shim activate
test "$(printenv XLA_FLAGS)" = "--xla_gpu_enable_command_buffer= --xla_dump_hlo_as_text"
test "$(printenv JAX_ARRAY_GARBAGE_COLLECTION_GUARD)" = log

run_shim deactivate
test "$(printenv XLA_FLAGS)" = --xla_dump_hlo_as_text
test -z "${JAX_ARRAY_GARBAGE_COLLECTION_GUARD+set}${CONDA_XLA_STATE+set}"
