# Known issues. Every verb that judges settings warns if they are exposed to one. Adding one needs no code.
# conflicts.yaml and errors.yaml have the same fields.
#
#   settings    the flags and variables for which `explain` shows the issue
#   evidence    reported: someone saw it. inferred: it follows from a report and from measurements.
#               reproduced: our own reproducer has shown it, on the device that is named.
#               reproduced without a card: gpu-passes has shown it; `./dev sweep` gives the releases.
#   exposed     which environments are affected. One matching entry is enough.
#               `when` has conditions as in a policy's rule. `settings` must all match, and `unless`
#               must not. Each maps a name, or "a or b", to a regular expression for its effective
#               value, in lower case. `packages` maps a name, or "a or b", to a range; the first
#               installed one counts. The version of "JAX for CUDA" is the major of JAX's CUDA build.
#               With `unless_equal`, the settings must differ.
#   gpu_only    a CPU is not affected
#   is_certain  every exposed environment is known to be affected, so exposure counts as a failure
#   checks      the doctor's reproducers for it
#   fixes       settings to try, each group on its own, when one of the `checks` fails
#   fix_ranges  the rules that `doctor --fix` writes, so that the fix lasts through an upgrade. Each has
#               ranges of `jaxlib`, and the `settings` that work there. The rule for the installed release
#               gets the fix that made the check pass. With no range, the fix is for that release only.
#   install     requirements that cure it, for the environment's installer
#   messages    how it shows in a log, within one line and in any letter case; * is any text
#   judged_by   the static checks that would find its cause
#   needs_cuda  a JAX with no CUDA plugin is one possible cause
#   is_harmless      the issue breaks nothing
#   is_at_start      the message is logged while JAX starts, so it does not explain a later failure
#   is_of_a_package  the traceback before the message names the package that is at fault
- id: scatter-expander
  summary: Indexed updates return wrong numbers, with no error
  detail: >-
    With a = [1, 2, 0, 0], zeros_like(a).at[arange(4)].set(a) gives [0, 2, 0, 0]. The scatter
    determinism expander pads with zeros, which collide with index 0; repeated indices also add up wrongly.
  settings: &scatter-settings
    - xla_gpu_deterministic_ops
    - xla_gpu_exclude_nondeterministic_ops
    - xla_gpu_enable_scatter_determinism_expander
  evidence:
    reported: jax 0.5.3 on a GPU
    reproduced without a card: jaxlib 0.4.35 and 0.4.38 to 0.7.1
    inferred: jaxlib 0.4.36, which does not compile without a card
  exposed:
    - when: {jaxlib: "==0.4.35"}  # the pass has no flag yet
      settings: &determinism {xla_gpu_deterministic_ops or xla_gpu_exclude_nondeterministic_ops: "true"}
      unless: &pass-disabled {xla_disable_hlo_passes: "(.*,)?scatter_determinism_expander(,.*)?"}
    - when: {jaxlib: ">=0.4.36,<0.7.2"}
      settings: &pass-enabled {<<: *determinism, xla_gpu_enable_scatter_determinism_expander: "true"}
      unless: *pass-disabled
  is_certain: true
  gpu_only: true
  remedy: &scatter-remedy >-
    Use the deterministic preset, which switches the pass off on the releases that need it, or upgrade
    to 0.12. Deterministic scatter is far slower without the pass.
  checks: [indexing, gpu-passes, program-results, program-gpu-compile]
  fixes: &scatter-fixes
    - &switch-off {xla_gpu_enable_scatter_determinism_expander: "false"}
    - &disable-pass {xla_disable_hlo_passes: scatter_determinism_expander}
  # The same pass causes batched-scatter, so one fix covers both issues. jaxlib 0.4.35 lacks the pass's
  # own flag, and from 0.10.2 on the flag is ignored. Disabling the pass works on every release.
  fix_ranges: &scatter-ranges
    - {jaxlib: [">=0.4.36,<0.10.2"], settings: *switch-off}
    - {jaxlib: ["==0.4.35", ">=0.10.2,<0.12"], settings: *disable-pass}
  links:
    - https://github.com/jax-ml/jax/issues/27796
    - https://github.com/openxla/xla/issues/31063
    - https://github.com/jax-ml/jax/issues/17844
- id: batched-scatter
  summary: A scatter under vmap mixes its batches
  detail: >-
    The scatter determinism expander adds an update whose index is past the end to the next batch. Up
    to 0.8, it also mixes the batches of at[:, i].add. From 0.10.2 its flag is accepted and ignored.
  settings: *scatter-settings
  evidence:
    reported: on a GPU, with the pass switched on by hand
    reproduced without a card: jaxlib 0.7.2 to 0.10.1 with the pass switched on, and 0.10.2 to 0.11.2 always
  exposed:
    - when: {jaxlib: ">=0.7.2,<0.10.2"}
      settings: *pass-enabled
      unless: *pass-disabled
    - when: {jaxlib: ">=0.10.2,<0.12"}
      settings: *determinism
      unless: *pass-disabled
  is_certain: true
  gpu_only: true
  remedy: *scatter-remedy
  checks: [indexing, gpu-passes, program-results]
  fixes: *scatter-fixes
  fix_ranges: *scatter-ranges
  links:
    - https://github.com/openxla/xla/issues/34870
    - https://github.com/openxla/xla/issues/47330
- id: unequal-reductions
  summary: Equal rows of a very large batch reduce to different values
  detail: The report's bfloat16 input is about 13 GB, which is too large for a quick check.
  settings: [xla_gpu_deterministic_ops]
  evidence: {reported: jax 0.4.38 on an H100}
  gpu_only: true
  exposed:
    - when: {jaxlib: "==0.4.38"}
      settings: {xla_gpu_deterministic_ops: "true"}
  remedy: The report gives no remedy; compare a large reduction with and without the flag.
  links: [https://github.com/jax-ml/jax/issues/26836]
- id: fast-math-nans
  summary: NaNs go unseen under fast math
  detail: A jitted isnan(x / x).sum() over 64 zeros gives 0. Either flag alone gives 64, though fast math alone already turns NaN times a constant 0 into 0.
  settings: [xla_cpu_enable_fast_math, xla_cpu_fast_math_honor_nans]
  evidence: {reproduced: "jaxlib 0.10.2 and 0.12.1 on a CPU, and not on 0.4.35 or 0.5.3"}
  exposed:
    - settings: {xla_cpu_enable_fast_math: "true", xla_cpu_fast_math_honor_nans: "false"}
  remedy: This is as designed. Set --xla_cpu_fast_math_honor_nans=true if the program tests for NaNs.
  checks: [precision]
  fixes: [{xla_cpu_fast_math_honor_nans: "true"}, {xla_cpu_enable_fast_math: "false"}]
  fix_ranges: &every-release [{jaxlib: [">=0.4.35"]}]
  links: [https://llvm.org/docs/LangRef.html#fast-math-flags]
- id: old-runtime-convolution
  summary: With the CPU's older runtime, some convolutions abort the process
  settings: [xla_cpu_use_thunk_runtime]
  evidence: {reproduced: "jaxlib 0.4.33 to 0.4.35 on a CPU, and not on 0.4.36, 0.4.38, 0.5.3 or 0.6.2"}
  exposed:
    - when: {jaxlib: ">=0.4.33,<0.4.36"}
      settings: {xla_cpu_use_thunk_runtime: "false"}
      unless: {xla_cpu_multi_thread_eigen: "false"}
  messages: ["Check failed: use_thread_pool == static_cast<bool>(done_callback)"]
  remedy: If the program has convolutions, also set --xla_cpu_multi_thread_eigen=false, or use jax 0.4.36 or later.
  checks: [convolution]
  fixes: [{xla_cpu_multi_thread_eigen: "false"}]
  links: [https://docs.jax.dev/en/latest/changelog.html]
- id: vmapped-sums
  summary: On a CPU, jaxlib 0.10.2 gives wrong rows for some sums over a vmapped product
  detail: XLA hands the sum to YNNPACK. Of 40,001 rows with 3 values each, about 7,000 were wrong. Most other shapes are right.
  settings: [xla_cpu_experimental_ynn_fusion_type]
  evidence: {reproduced: "jaxlib 0.10.2 on an x86 CPU, and not on 0.10.1, 0.11.0 or eleven other releases"}
  # It has no `exposed`, because settings cannot say whether a program computes on the CPU.
  remedy: Set --xla_cpu_experimental_ynn_fusion_type=-reduce, or use another release of jax.
  checks: [arithmetic]
  # An empty list cures it too, but that takes matrix products from YNNPACK as well, and slows them.
  fixes: [{xla_cpu_experimental_ynn_fusion_type: "-reduce"}]
  links: [https://github.com/jax-ml/jax/issues/39103]
- id: tf32
  summary: Float32 matrix products run in TF32, and training diverges on newer cards only
  settings: [JAX_DEFAULT_MATMUL_PRECISION]
  evidence: {reported: "on an RTX 4080, and not on a T4"}
  remedy: Use the full-float32 preset, which sets JAX_DEFAULT_MATMUL_PRECISION=highest.
  checks: [precision]
  fixes: [{JAX_DEFAULT_MATMUL_PRECISION: highest}, {JAX_DEFAULT_MATMUL_PRECISION: float32}]  # an old jax takes only the second
  fix_ranges: *every-release
  links: [https://github.com/google-deepmind/mujoco_playground/issues/86]
- id: dali-capture
  summary: CUDA graph capture fails at random beside DALI
  detail: >-
    A DALI thread synchronises the whole device while XLA captures. Compiling first does not help,
    because XLA captures again later, and one clean run proves nothing.
  settings: [xla_gpu_enable_command_buffer]
  evidence: {reported: in DALI's JAX examples}
  remedy: Use the dali preset, which sets --xla_gpu_enable_command_buffer= before JAX starts.
  checks: [graph-capture, gpu-graphs]
  fixes: [{xla_gpu_enable_command_buffer: ""}]
  fix_ranges: *every-release
  links: [https://github.com/NVIDIA/DALI/pull/6449]
- id: ffi-capture
  summary: CUDA_ERROR_STREAM_CAPTURE_INVALIDATED from Warp or FFI calls during capture
  settings: [xla_gpu_enable_command_buffer]
  evidence: {reported: with Warp and MuJoCo Warp}
  gpu_only: true
  exposed:
    - when: {package: warp-lang}
      settings: {xla_gpu_enable_command_buffer: ".+"}
  remedy: Others report that --xla_gpu_enable_command_buffer= helps.
  checks: [graph-capture, gpu-graphs]
  fixes: [{xla_gpu_enable_command_buffer: ""}]
  fix_ranges: *every-release
  links: [https://github.com/jax-ml/jax/issues/25141]
- id: collectives-in-graphs
  summary: A job on several nodes hangs with COLLECTIVES among the command buffer types
  settings: [xla_gpu_enable_command_buffer]
  evidence: {reported: in one training run}
  gpu_only: true
  exposed:
    - settings: {xla_gpu_enable_command_buffer: "(.*,)?collectives(,.*)?"}
  remedy: Keep the default list.
  links: [https://github.com/marin-community/marin/issues/5675]
- id: while-in-graphs
  summary: A while loop crashes on its second run with WHILE among the command buffer types
  settings: [xla_gpu_enable_command_buffer]
  evidence: {reported: on a GPU}
  gpu_only: true
  exposed:
    - settings: {xla_gpu_enable_command_buffer: "(.*,)?while(,.*)?"}
  remedy: The report gives no remedy; the default list leaves WHILE out.
  links: [https://github.com/openxla/xla/issues/35760]
- id: alphafold3-volta
  summary: AlphaFold 3 predicts clashing structures on compute capability 7.x
  settings: [xla_disable_hlo_passes]
  evidence: {reported: on cards such as the V100}
  gpu_only: true
  exposed:
    - when: {package: alphafold3, compute_capability: "7.*"}
      unless: {xla_disable_hlo_passes: ".*custom-kernel-fusion-rewriter.*"}
  remedy: Use the alphafold3 preset, which disables the custom-kernel-fusion-rewriter pass there.
  links: [https://github.com/google-deepmind/alphafold3/issues/59]
- id: autotune-cache
  summary: Results differ between processes although they share an autotuning cache
  settings: [xla_gpu_per_fusion_autotune_cache_dir, xla_gpu_autotune_level]
  evidence: {reported: on a GPU}
  remedy: The report gives no remedy. The doctor tries the determinism flag, and then switches autotuning off.
  checks: [determinism]
  fixes: [{xla_gpu_deterministic_ops: "true"}, {xla_gpu_autotune_level: "0"}]
  # It has no fix_ranges, because on some releases the determinism flag causes the scatter issues.
  links: [https://github.com/openxla/xla/issues/37902]
- id: cublas-13-corruption
  summary: cuBLAS 13.0 and 13.1 can silently corrupt data on compute capability 10.x and 11.x
  detail: &cublas-detail >-
    Many kernels of cuBLAS free the card's tensor memory more than once. This can damage the data of
    another kernel that runs at the same time, for example on another stream.
  evidence: &cublas-evidence {reported: "by JAX's own CUDA plugin, which warns of cuBLAS 12.8 to 13.1"}
  gpu_only: true
  exposed:
    - when: &tensor-memory {compute_capability: ">=10,<12"}
      packages: {JAX for CUDA: "==13", nvidia-cublas or libcublas: ">=13,<13.2"}
  remedy: Use cuBLAS 13.2 or later, which torch allows only from its release 2.15 on.
  install: [nvidia-cublas>=13.2]
  messages: ["cuBLAS < 13.2 (13*found) has a known issue"]
  cannot_be_ruled_out: true
  is_at_start: true
  links: &cublas-links [https://github.com/jax-ml/jax/blob/main/jax_plugins/cuda/__init__.py]
- id: cublas-12-corruption
  summary: cuBLAS 12.8 and 12.9 can silently corrupt data on compute capability 10.x and 11.x
  detail: *cublas-detail
  evidence: *cublas-evidence
  gpu_only: true
  exposed:
    - when: *tensor-memory
      packages: {JAX for CUDA: "==12", nvidia-cublas-cu12 or libcublas: ">=12.8,<13"}
  remedy: >-
    Make a new environment with JAX for CUDA 13 and cuBLAS 13.2 or later, because no later cuBLAS for
    CUDA 12 is known to be safe. That needs jax 0.7.2, driver 580 and, if you use torch, torch 2.15, or
    later releases.
  messages: ["cuBLAS < 13.2 (12*found) has a known issue"]
  cannot_be_ruled_out: true
  is_at_start: true
  links: *cublas-links
- id: ptxas-clamping
  summary: The ptxas of CUDA 12.0 to 12.6.2 can silently give wrong numbers from compute capability 9.0 on
  detail: It miscompiles some clamped values, and XLA clamps the indices of every gather.
  evidence: {reported: "on an H100, and by XLA's own warning"}
  gpu_only: true
  exposed:
    - when: {compute_capability: ">=9.0"}
      packages: {JAX for CUDA: "==12", nvidia-cuda-nvcc-cu12 or cuda-nvcc-tools: ">=12,<12.6.85"}
  remedy: Use the ptxas of CUDA 12.6.3, which is version 12.6.85, or a later one.
  install: ["nvidia-cuda-nvcc-cu12>=12.6.85,<12.9"]  # see nvcc-namespace for the upper limit
  messages: [miscompile certain edge cases around clamping]
  judged_by: [libraries]
  kinds: [old-ptxas]
  cannot_be_ruled_out: true
  is_at_start: true
  links: [https://github.com/jax-ml/jax/pull/25091, https://github.com/openxla/xla/pull/19927]
- id: cudnn-drops-the-card
  summary: cuDNN 9.11 and later do not support cards below compute capability 7.5, so convolutions fail
  evidence: {reported: on cards such as the V100}
  gpu_only: true
  exposed:
    - when: {compute_capability: "<7.5"}
      packages: {JAX for CUDA: "==12", nvidia-cudnn-cu12 or cudnn: ">=9.11"}
  remedy: Use cuDNN 9.10, which is the last release for those cards.
  install: [nvidia-cudnn-cu12<9.11]
  cannot_be_ruled_out: true
  hints: [EXECUTION_FAILED_CUDART, "<unknown cudnn status: 5003>"]
  needs_a_hint: true
  links: [https://github.com/jax-ml/jax/issues/30663, https://github.com/conda-forge/cudnn-feedstock/issues/124]
- id: sharded-autotuning
  summary: Autotuning across processes fails or hangs
  settings: [xla_gpu_shard_autotuning]
  evidence: {reported: with several processes on GPUs}
  remedy: Set --xla_gpu_shard_autotuning=false.
  links: [https://github.com/jax-ml/jax/issues/22995]
- id: libdevice
  summary: Compilation fails with "libdevice not found at ./libdevice.10.bc"
  settings: [xla_gpu_cuda_data_dir]
  evidence: {reported: with conda-forge's and with system CUDA}
  remedy: >-
    Set --xla_gpu_cuda_data_dir to a folder that holds nvvm/libdevice. JAX overwrites that flag when
    CUDA_ROOT is set or pip's nvcc package is installed.
  messages: [libdevice not found at, "Can't find libdevice directory"]
  judged_by: [libraries]
  links: [https://github.com/jax-ml/jax/issues/4452]
- id: memory-fraction
  summary: JAX finds no GPU when the memory fraction is 100, or .XX as the docs print it
  settings: [XLA_CLIENT_MEM_FRACTION, XLA_PYTHON_CLIENT_MEM_FRACTION]
  evidence: {reported: on GPUs}
  remedy: Write a share such as 0.9, in only one of the two variables.
  links: [https://github.com/jax-ml/jax/issues/17426, https://github.com/jax-ml/jax/issues/15926]
- id: nvcc-namespace
  summary: This jax cannot be imported beside nvidia-cuda-nvcc-cu12 12.9 or later
  detail: That wheel has no __init__.py, and JAX takes its __file__ for a path.
  settings: [CUDA_ROOT]
  evidence: {reproduced: "jax 0.4.35 with 12.9.86, and not with 12.6.85"}
  exposed:
    - when: {jax: "==0.4.35"}
      packages: {nvidia-cuda-nvcc-cu12: ">=12.9"}
      unless: {CUDA_ROOT: ".*"}
  is_certain: true
  remedy: Install an older nvcc package, or upgrade JAX.
  install: [nvidia-cuda-nvcc-cu12==12.6.85]
  messages: [pathlib.Path(cuda_nvcc.__file__)]
  links: [https://github.com/jax-ml/jax/pull/24684]
- id: equinox-excludes-jax
  summary: Equinox does not support jax 0.7.0 and 0.7.1
  detail: Programs can crash on jax 0.7.0, and can fail or be slow on 0.7.1.
  evidence: {reported: "by users of Equinox and diffrax, and by Equinox's own requirements from its release 0.13.1 on"}
  exposed: [{when: {jax: ">=0.7.0,<0.7.2"}, packages: {equinox: "<0.13.1"}}]
  remedy: Use jax 0.6.2, or jax 0.7.2 with Equinox 0.13.1 or later.
  install: [jax==0.7.2, equinox>=0.13.1]
  links: [https://github.com/patrick-kidger/equinox/issues/1084]
- id: equinox-needs-jaxtyping
  summary: Equinox 0.11.12 and later do not import beside a jaxtyping before 0.2.33, although their requirements allow it
  evidence: {reproduced: "on a CPU, with Equinox 0.11.12 to 0.13.8"}
  exposed: [{packages: {equinox: ">=0.11.12", jaxtyping: "<0.2.33"}}]
  remedy: Upgrade jaxtyping.
  install: [jaxtyping>=0.2.33]
- id: card-too-new
  summary: The card is newer than this build of JAX and its CUDA know
  detail: A card needs CUDA 11.8 from compute capability 8.9 on, and CUDA 12.8 from 10.0 on. Some kernels then fail to compile.
  evidence: {reported: "by users of the RTX 50 series"}
  gpu_only: true
  exposed:
    - when: {jaxlib: "<0.4.7", compute_capability: ">=8.9"}
    - when: {jaxlib: "<0.5.1", compute_capability: ">=10.0"}
  cannot_be_ruled_out: true
  hints: [sm_89, sm_90, sm_10, sm_11, sm_12, unknown compute capability, Unsupported conversion from bf16 to f16]
  refuted_by: AArch64ISD|X86ISD  # these are parts of LLVM's compilers for CPUs
  remedy: Upgrade JAX together with CUDA's libraries and its nvcc package.
  links: [https://github.com/google-deepmind/alphafold3/issues/394]
- id: old-metal-plugin
  summary: Apple's jax-metal lacks many operations, and does not work with the releases of JAX after 0.5.0
  detail: Even the creation of an array fails.
  evidence: {reported: "by users of jax-metal 0.1.1"}
  exposed: [{when: {jax: ">0.5.0"}, packages: {jax-metal: "<=0.1.1"}, unless: {JAX_PLATFORMS: "cpu.*"}}]
  cannot_be_ruled_out: true
  hints: [METAL, default_memory_space]
  needs_a_hint: true
  remedy: Set JAX_PLATFORMS=cpu, or use jax 0.5.0.
  links: [https://github.com/patrick-kidger/diffrax/issues/659]
