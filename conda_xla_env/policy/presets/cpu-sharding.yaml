summary: Eight CPU devices, to test sharding without accelerators
rules:
  - reason: Splits the host into several XLA devices
    source: https://docs.jax.dev/en/latest/developer.html
    xla_flags: {xla_force_host_platform_device_count: 8}
