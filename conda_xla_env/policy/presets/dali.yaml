summary: Run beside NVIDIA DALI without failed CUDA graph captures
rules:
  - reason: A DALI thread synchronises the whole device, which invalidates a graph that XLA is capturing
    source: https://github.com/NVIDIA/DALI/pull/6449
    xla_flags: {xla_gpu_enable_command_buffer: ""}
