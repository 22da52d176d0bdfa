version: 1
rules:
  - reason: This library synchronises the device from its own threads, which breaks graph capture
    xla_flags:
      xla_gpu_enable_command_buffer: ""
