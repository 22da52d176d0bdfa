summary: Repeatable GPU results, without the scatter bug that comes with them on some releases
rules:
  - reason: Avoids GPU kernels whose result depends on the order of atomic operations
    source: https://openxla.org/xla/determinism
    xla_flags: {xla_gpu_deterministic_ops: true}
  - when: {jaxlib: ">=0.4.36,<0.7.2"}
    reason: This pass is on by default there, and makes indexed updates return wrong numbers
    source: https://github.com/jax-ml/jax/issues/27796
    xla_flags: {xla_gpu_enable_scatter_determinism_expander: false}
  - when: {jaxlib: ["==0.4.35", ">=0.10.2,<0.12"]}
    reason: On these releases this pass makes indexed updates wrong, and no flag of its own switches it off
    source: https://github.com/openxla/xla/issues/47330
    xla_flags: {xla_disable_hlo_passes: scatter_determinism_expander}
