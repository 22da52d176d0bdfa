# Every key of version 1, in the spellings that it takes.
version: 1
summary: a training environment
presets: [dali, shared-gpu]
gc_guard: LOG
xla_flags:
  xla_gpu_autotune_level: 1e0
  xla_dump_to: ${SCRATCH:-/tmp}/xla dump
  xla_disable_hlo_passes: [a, b]
  xla_gpu_enable_triton_gemm: null
jax:
  enable_x64: on
env:
  NCCL_DEBUG_FILE: $$HOME/$~/%h.log
  LIBTPU_INIT_ARGS: --xla_tpu_a=1 --xla_tpu_b=2
enforce: [xla_gpu_autotune_level]
rules:
  - when: {jaxlib: ">=0.5,<0.11", package: "jax*", platform: [linux, osx]}
    reason: our loader needs the rest of the card
    source: https://example.invalid/why
    env: {XLA_CLIENT_MEM_FRACTION: 0.5}
  - when: {gpu: true, compute_capability: 1.*}
    gc_guard: fatal
