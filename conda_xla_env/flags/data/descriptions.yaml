# What the most used settings do. For the rest, `explain` shows the installed jaxlib's own help.
xla_gpu_deterministic_ops: >-
  Makes a GPU program give the same bits on every run. It implies
  xla_gpu_exclude_nondeterministic_ops, and also stops autotuning from choosing kernels by their
  timing. Scatter and some reductions get slower. Other cards or releases may still differ.
xla_gpu_exclude_nondeterministic_ops: >-
  Keeps XLA from using GPU kernels whose result depends on timing, such as atomic additions. Two
  compilations may still choose different kernels.
xla_gpu_enable_scatter_determinism_expander: >-
  Where determinism is asked for, rewrites a scatter as a sort and a scan instead of a slow loop.
xla_gpu_enable_command_buffer: >-
  The kinds of GPU work that XLA records into CUDA graphs to save launch time. The empty list
  switches graphs off. +KIND and -KIND change the list so far.
xla_gpu_graph_level: The old numeric form of xla_gpu_enable_command_buffer.
xla_gpu_graph_min_graph_size: The fewest instructions that XLA records as one CUDA graph.
xla_gpu_autotune_level: How thoroughly XLA times and checks candidate kernels while it compiles; 0 is not at all.
xla_gpu_shard_autotuning: Divides autotuning among the processes of a distributed job.
xla_gpu_per_fusion_autotune_cache_dir: A folder in which autotuning results are kept between runs.
xla_gpu_enable_triton_gemm: Lets XLA generate matrix products with Triton instead of calling cuBLAS.
xla_gpu_enable_latency_hiding_scheduler: Orders work so that collectives run while other kernels do.
xla_gpu_cuda_data_dir: The CUDA folder in which XLA looks for libdevice and ptxas.
xla_allow_excess_precision: Lets XLA keep a value in a wider type than the program asked for.
xla_cpu_enable_fast_math: Lets the CPU compiler break IEEE rules for speed, as far as the xla_cpu_fast_math_honor flags allow.
xla_cpu_fast_math_honor_nans: Under fast math, false lets the compiler assume that no value is NaN.
xla_cpu_multi_thread_eigen: Lets matrix routines on the CPU use several threads.
xla_force_host_platform_device_count: The number of devices that the CPU backend presents.
xla_disable_hlo_passes: Compiler passes to leave out, by name. Repeats of the flag add up.
xla_dump_to: The folder into which XLA writes the programs that it compiles.
xla_dump_hlo_as_text: Dumps each program as HLO text, to stdout unless xla_dump_to is set.
JAX_ARRAY_GARBAGE_COLLECTION_GUARD: >-
  What happens when the garbage collector frees an array, which means that a reference cycle held
  its memory for too long. The cycles command finds the lines at fault.
JAX_ENABLE_X64: Allows 64-bit types, and makes them the default.
JAX_DEBUG_NANS: Raises at the first operation that makes a NaN.
JAX_DEFAULT_MATMUL_PRECISION: The precision of matrix products and convolutions that name none.
JAX_PLATFORMS: The backends to start, in order. One that fails is then an error, not a fall back to the CPU.
JAX_COMPILATION_CACHE_DIR: Where compiled programs are kept. Whoever can write there can run code as you.
JAX_TRACEBACK_FILTERING: Whether JAX hides its own frames in tracebacks.
XLA_PYTHON_CLIENT_PREALLOCATE: Whether JAX takes its share of GPU memory at once. Only false, False and 0 switch it off.
XLA_CLIENT_MEM_FRACTION: The share of GPU memory that JAX takes; 0.75 if unset.
XLA_PYTHON_CLIENT_MEM_FRACTION: The older name of XLA_CLIENT_MEM_FRACTION. Setting both is an error.
CUDA_VISIBLE_DEVICES: The GPUs that CUDA shows a program, by index or UUID. Empty hides them all.
