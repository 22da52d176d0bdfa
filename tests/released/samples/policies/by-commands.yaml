# The XLA and JAX settings of this environment, applied when it is activated.
# Edit by hand or with `conda xla set` (outside conda, `conda-xla set`). For example:
#
#   presets: [deterministic]      # see `conda xla preset list`
#   gc_guard: log                 # allow, log or fatal
#   xla_flags:
#     xla_dump_to: ${SCRATCH:-/tmp}/xla-dump
#   jax:
#     enable_x64: true
#   env:
#     XLA_PYTHON_CLIENT_PREALLOCATE: false
version: 1
presets: [debug]
xla_flags:
  xla_dump_to: "~/a b"
  xla_gpu_autotune_level: null
  xla_gpu_enable_command_buffer: ["+WHILE", "-FUSION"]
jax:
  enable_x64: 1
env:
  NCCL_A: "it's"
