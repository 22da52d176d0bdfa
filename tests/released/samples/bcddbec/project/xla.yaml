# The XLA and JAX settings of this project. Commit it, and every clone runs under it.
# Edit by hand or with `conda-xla set`. For example:
#
#   presets: [deterministic]
#   profiles:                     # choose one with CONDA_XLA_PROFILE=debug
#     debug: {presets: [debug]}
version: 1
program_flags: merge  # the policy stays when a program assigns XLA_FLAGS
presets: [deterministic]
env:
  NCCL_A: 1
enforce: [NCCL_A]
reasons:
  NCCL_A: "the fabric needs it"
xla_flags:
  xla_backend_optimization_level: 0
profiles:
  debug:
    presets: [debug]
    xla_flags:
      xla_dump_to: "~/dumps"
    libtpu_flags:
      xla_tpu_a: 1
  fast:
    rules:
      - when: {jaxlib: "==0.10.2", device: "@CPU@", gpu: false}
        reason: "6.0x faster (95%: 6.0x to 6.0x) by the metric ms (\\S+), with the same results"
        tuned: true
        xla_flags: {xla_backend_optimization_level: null, xla_cpu_prefer_vector_width: 512}
