summary: Stop at the first NaN, keep whole tracebacks, and report arrays held in cycles
rules:
  - reason: Raises at the operation that first makes a NaN, at a large cost in speed
    source: https://docs.jax.dev/en/latest/debugging/flags.html
    jax: {debug_nans: true}
  - reason: Keeps JAX's own frames in tracebacks
    source: https://docs.jax.dev/en/latest/config_options.html
    jax: {traceback_filtering: "off"}
  - reason: Reports arrays that only the garbage collector frees; fatal would also stop on libraries' cycles
    source: https://docs.jax.dev/en/latest/config_options.html
    gc_guard: log
