# Flags that XLA has dropped but that published advice still recommends, with what to do instead.
# `ignored_in` gives the releases that accept the flag but never use it. The catalog cannot see that.
xla_gpu_graph_level:
  replacement: xla_gpu_enable_command_buffer
  advice: write --xla_gpu_enable_command_buffer= for level 0, or list the command types to record
  source: https://github.com/NVIDIA/JAX-Toolbox/pull/1244
xla_gpu_simplify_all_fp_conversions:
  replacement: xla_allow_excess_precision
  advice: write --xla_allow_excess_precision in its place
  source: https://github.com/NVIDIA/JAX-Toolbox/issues/827
xla_gpu_deterministic_reductions:
  replacement: xla_gpu_deterministic_ops
  advice: write --xla_gpu_deterministic_ops=true in its place
xla_gpu_enable_async_all_gather: &async
  replacement: xla_gpu_disable_async_collectives
  advice: delete it, as collectives are asynchronous unless --xla_gpu_disable_async_collectives lists them
xla_gpu_enable_async_all_reduce: *async
xla_gpu_enable_async_reduce_scatter: *async
xla_gpu_enable_async_all_to_all: *async
xla_gpu_enable_async_collective_permute: *async
xla_gpu_enable_async_collectives: *async
xla_gpu_enable_triton_softmax_fusion:
  advice: delete it, as nothing replaces it
xla_cpu_use_mkl_dnn:
  replacement: xla_cpu_use_onednn
  advice: write --xla_cpu_use_onednn in its place
xla_gpu_enable_scatter_determinism_expander:
  ignored_in: ">=0.10.2"
  replacement: xla_disable_hlo_passes
  advice: use the deterministic preset, which disables the pass on the releases that need it
