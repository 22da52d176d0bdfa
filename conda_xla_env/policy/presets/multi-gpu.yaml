summary: Overlap communication with computation across GPUs
rules:
  - reason: Schedules collectives so that they run while other kernels do
    source: &toolbox https://github.com/NVIDIA/JAX-Toolbox/blob/main/docs/GPU_performance.md
    xla_flags: {xla_gpu_enable_latency_hiding_scheduler: true}
  - when: {jax: ">=0.5.1"}
    reason: Switches on a group of optimisations for collectives, at a cost in compile time
    source: *toolbox
    jax: {optimization_level: O1}
