# Causes that have no message of their own. An issue lists the ones that can lie behind it under `causes`.
# A hint must not be a word of XLA's standing advice, which mentions preemption and eviction in every such log.
- id: missing-module
  summary: A module that the code imports is not installed
  is_of_a_package: true
- id: submodule-not-imported
  summary: The code uses a module that its package does not import by itself
  is_of_a_package: true
- id: library-api
  summary: The code uses a name that the installed release of a package lacks
  is_of_a_package: true
- id: refused-use
  summary: The code calls a package in a way that only its older releases accept
  is_of_a_package: true
- id: package-mismatch
  summary: A package does not work with the release of another package, or of Python
  is_of_a_package: true
- id: hidden-module
  summary: A file beside the script has the name of another module, so Python imports that file in its place
  is_of_a_package: true
- id: package-needs-cuda
  summary: A package needs a JAX with CUDA
  is_of_a_package: true
- id: no-gpu-given
  summary: The job has no NVIDIA driver or no GPU, as on a login node or in a container without --gpus or --nv
  needs_gpu: true
  hints: [libcuda.so.1, CUDA_ERROR_NO_DEVICE, "error 303", "error (303)"]
  remedy: Run where there is a GPU, and ask the scheduler or the container for one. For the CPU, set JAX_PLATFORMS=cpu.
- id: cupti-needs-driver
  summary: The job has no NVIDIA driver, as on a login node, and CUPTI 13.3 and later then fail to give their version
  # It was reproduced with CUPTI 13.3.35 to 13.5.76. With the driver's library and no card, they give their version.
  exposed: [{packages: {JAX for CUDA: "==13", nvidia-cuda-cupti or cuda-cupti: ">=13.3"}}]
  exposure_is_a_hint: true
  needs_gpu: true
  needs_a_hint: true
  refuted_by: Unable to load (?!cuPTI)|undefined symbol
  remedy: >-
    Run where there is a GPU, and ask the scheduler or the container for one. For the CPU, set JAX_PLATFORMS=cpu and
    JAX_SKIP_CUDA_CONSTRAINTS_CHECK=1.
- id: cupti-crash
  summary: CUPTI 13.2, which torch 2.15 and 2.16 pin, crashes JAX at its start on a machine that has no NVIDIA driver
  # It was reproduced with CUPTI 13.2.23 to 13.2.86. With the driver's library and no card, it does not crash.
  exposed:
    - when: {gpu: "false"}
      packages: {JAX for CUDA: "==13", nvidia-cuda-cupti or cuda-cupti: ">=13.2,<13.3"}
      unless: {JAX_SKIP_CUDA_CONSTRAINTS_CHECK: ".+"}
  exposure_is_a_hint: true
  hints: ["xla_cuda13/__init__.py* in _version_check"]
  needs_a_hint: true
  refuted_by: (?s)most recent call first(?!.*_version_check)
  remedy: >-
    On such a machine, set JAX_SKIP_CUDA_CONSTRAINTS_CHECK=1 and JAX_PLATFORMS=cpu. A machine with a driver should need
    no change.
- id: gpu-hidden
  summary: CUDA_VISIBLE_DEVICES hides every GPU
  # CUDA stops at the first entry that is neither an index nor the id of a card.
  exposed: [{settings: {CUDA_VISIBLE_DEVICES: '(?!\s*\+?(\d|gpu-|mig-)).*'}}]
  remedy: Unset CUDA_VISIBLE_DEVICES, or list the GPUs that the job may use.
- id: library-mismatch
  summary: One of CUDA's libraries is missing, is of another major release than JAX was built for, or does not go with the others
  gpu_only: true
  judged_by: [libraries]
  kinds: [missing-symbol, library-not-found, foreign-library, shared-files, library-crash, old-cudnn, new-cudnn]
  is_of_cudas_libraries: true
  hints: [undefined symbol, libcudnn, libcublas, libcusolver, libcusparse, libcufft, libnvJitLink, libnvrtc]
  remedy: >-
    Install any library that the message says is missing.
    Let one installer supply all of CUDA's libraries, in the major releases that JAX was built for, and keep other copies
    out of LD_LIBRARY_PATH. If another package such as torch pins an older one, change that package or give it an environment of its own.
  links: [https://github.com/jax-ml/jax/issues/29475]
- id: memory-short
  summary: Too little GPU memory is free outside JAX's pool, which by default takes 75% of the card at the start
  settings: [XLA_CLIENT_MEM_FRACTION, XLA_PYTHON_CLIENT_MEM_FRACTION]
  judged_by: [memory]
  kinds: [memory-taken]
  cannot_be_ruled_out: true
  hints: [out of memory, OUT_OF_MEMORY, ALLOC_FAILED, failed to allocate]
  refuted_by: 'Memory usage: \d{10,} bytes free'  # XLA logs this when cuDNN fails, and 1 GB is enough
  remedy: >-
    Set XLA_PYTHON_CLIENT_PREALLOCATE=false, or lower the memory fraction. nvidia-smi shows whether other processes use
    the card, and TensorFlow or torch in the same process takes memory too.
- id: tensorflow-on-the-card
  summary: TensorFlow runs in the same process, and has taken the cards' memory or loaded other copies of CUDA's libraries
  gpu_only: true
  exposed: [{when: {package: tensorflow}}]
  exposure_is_a_hint: true  # the program may not import it
  cannot_be_ruled_out: true
  hints: [tensorflow/core/common_runtime/gpu]
  needs_a_hint: true
  remedy: >-
    If TensorFlow only loads data, call tf.config.set_visible_devices([], "GPU") right after its import, which leaves the memory
    to JAX. That does not keep TensorFlow's NCCL out. For that, load the data in another process, or replace tensorflow with tensorflow-cpu.
  links: [https://docs.jax.dev/en/latest/gpu_memory_allocation.html, https://github.com/google/flax/issues/4942]
- id: card-too-old
  summary: The card is older than this build of JAX or its libraries support
  judged_by: [driver]
  kinds: [card-too-old]
  remedy: Install JAX for an older CUDA, or an older release.
- id: jetson
  summary: JAX's wheels have no code for a Jetson Orin, which cannot run the code of other cards
  exposed: [{when: {compute_capability: "8.7"}}]  # only Orin has it
  exposure_is_a_hint: true  # the plugin may be a build for Jetson already
  cannot_be_ruled_out: true
  hints: [sm_87, jetson, jetpack]
  needs_a_hint: true
  remedy: Use a build of JAX's CUDA plugin that was made for Jetson, or build the plugin for sm_87 with JetPack's CUDA.
  links: [https://github.com/jax-ml/jax/issues/40487]
- id: local-rank-as-index
  summary: Each task of the job sees only one card, and JAX takes the task's local rank for the index of its card
  exposed: [{when: {$SLURM_GPUS_PER_TASK: "1"}}]
  cannot_be_ruled_out: true
  hints: &start-of-a-rank [srun, slurm, distributed.initialize, platform_util.cc]
  remedy: >-
    If nvidia-smi shows one card in each task, call jax.distributed.initialize(local_device_ids=[0]). Or let every task see all
    cards of its node, with --gpus-per-node in place of --gpus-per-task.
  links: [https://github.com/jax-ml/jax/issues/23452]
- id: more-tasks-than-cards
  summary: A node runs more tasks than it has cards, and JAX takes each task's local rank for the index of its card
  exposed: [{settings: {CUDA_VISIBLE_DEVICES: ".+,.+"}}]
  exposure_is_a_hint: true
  cannot_be_ruled_out: true
  hints: *start-of-a-rank
  remedy: Start one task for each card, as with --ntasks-per-node equal to --gpus-per-node.
  links: [https://github.com/jax-ml/jax/issues/29669]
- id: one-card-for-each-task
  summary: Under srun or mpirun, JAX gives each process only one card, so one task on a node leaves the other cards unused
  remedy: Start one task for each card, or give jax.distributed.initialize() all cards of the node as local_device_ids.
  links: [https://github.com/AI-Hypercomputer/maxtext/issues/865]
- id: wrong-device-index
  summary: The program names a GPU by an index that is not among the visible ones
  settings: [CUDA_VISIBLE_DEVICES, JAX_CUDA_VISIBLE_DEVICES]
  remedy: CUDA numbers the cards in CUDA_VISIBLE_DEVICES from 0, so count from 0 in the program.
- id: unified-memory-fault
  summary: With unified memory, releases of JAX before 0.10.2 can access memory illegally
  exposed: [{when: {jax: "<0.10.2"}, settings: {TF_FORCE_UNIFIED_MEMORY: "true|1"}}]
  remedy: To keep this release, unset TF_FORCE_UNIFIED_MEMORY and use a smaller input. Otherwise upgrade, since a user reports that jax 0.10.2 cured it.
  install: [jax==0.10.2]
  links: [https://github.com/google-deepmind/alphafold3/issues/697]
- id: unified-memory-unused
  summary: On this release, unified memory may not let the pool grow beyond the card
  # Users saw it after AlphaFold 3 moved from jax 0.4.34 to jax 0.8. The first faulty release is not known.
  exposed: [{when: {jax: ">=0.8,<0.10.2"}, settings: {TF_FORCE_UNIFIED_MEMORY: "true|1"}}]
  exposure_is_a_hint: true
  needs_a_hint: true
  remedy: Users report that jax 0.10.2 cured it.
  install: [jax==0.10.2]
  links: [https://github.com/google-deepmind/alphafold3/issues/697, https://github.com/google-deepmind/alphafold3/issues/596]
- id: custom-kernel
  summary: A custom kernel, from Pallas, Triton, Warp or an FFI call, is at fault
  hints: [pallas, triton, mosaic, warp, ffi_call, xla.gpu.custom_call]
  remedy: Try the plain implementation in its place. On an NVIDIA GPU, run once with CUDA_LAUNCH_BLOCKING=1, so that the error names the kernel, and then under compute-sanitizer.
- id: compiler-fault
  summary: This release of JAX has a fault that the program meets
  hints: [backend_compile, autotun, "xla::", "llvm::", "mlir::"]
  remedy: >-
    `doctor --fix -- CMD` tries the next, the previous and the newest release in copies of the environment. `bisect -- CMD`
    shows whether one of your settings causes it. If it failed while it compiled for a GPU, `doctor --fix program-gpu-compile -- CMD`
    does both, and needs no card.
- id: command-buffers
  summary: XLA's graphs of GPU kernels fail with this driver or this program
  remedy: >-
    Switch graphs off with --xla_gpu_enable_command_buffer=, or with --xla_gpu_graph_level=0 on a release that lacks
    that flag.
- id: triton-products
  summary: XLA's own Triton kernels for matrix products fail on this card or this shape
  gpu_only: true
  hints: [gemm_fusion, triton_gemm, mma16816, "mma layout", dim orders, symbolic tile, too fragmented]
  needs_a_hint: true
  remedy: Set --xla_gpu_enable_triton_gemm=false, so that cuBLAS computes the products.
  checks: [program-gpu-compile]
  fixes: [{xla_gpu_enable_triton_gemm: "false"}]
  links: [https://github.com/jax-ml/jax/issues/37955]
- id: autotuner-fault
  summary: XLA's autotuner finds no kernel for this card, although the default kernel may work
  gpu_only: true
  hints: [Autotuning failed for HLO, No valid config found]
  needs_a_hint: true
  remedy: Set --xla_gpu_autotune_level=0, which may be slower. `doctor --fix -- CMD` tries other releases of JAX.
  links: [https://github.com/jax-ml/jax/issues/33715]
- id: unusual-setting
  summary: A setting in effect takes XLA along a path that few programs use
  settings: [XLA_FLAGS, XLA_PYTHON_CLIENT_ALLOCATOR, TF_GPU_ALLOCATOR, TF_FORCE_UNIFIED_MEMORY, LD_PRELOAD]
  needs_a_hint: true
  remedy: Run once without it.
  links: [https://github.com/jax-ml/jax/issues/18663]
- id: crashing-flag
  summary: XLA_FLAGS holds a flag that crashes this release of jaxlib
  judged_by: [flags]
  kinds: [crashing-flag]
  needs_a_hint: true
  remedy: Delete the flag.
  links: [https://github.com/jax-ml/jax/issues/31149]
- id: early-version-check
  summary: jax 0.4.26 asks CUDA about the card before it has started CUDA
  exposed: [{when: {jax: "==0.4.26"}}]
  hints: [versions_helpers.cc*gpuDeviceGetAttribute]
  needs_a_hint: true
  remedy: Use jax 0.4.27 or later.
  install: [jax==0.4.27]
  links: [https://github.com/jax-ml/jax/issues/20711]
- id: huge-array
  summary: An array has more than 2**31 elements, which overflows the indices of some kernels
  remedy: Try a smaller batch or input. If the error then goes, split the operation.
- id: faulty-hardware
  summary: The card or the node is faulty
  hints: [Xid, ECC error, fallen off the bus]
  remedy: Look for Xid messages in the output of dmesg, and run the job on another card.
- id: unsupported-operation
  summary: The library does not support this type, shape or layout on this card
  hints: [bf16, f8e, fp8, s8, fmha, flash]
  remedy: Try float32, a smaller size, or implementation="xla" for attention. bfloat16 needs compute capability 8.0, and 8-bit floats need 8.9.
- id: earlier-error
  summary: An earlier kernel failed, and this call only reports it
  remedy: Run once with CUDA_LAUNCH_BLOCKING=1, and read the first error of the log.
- id: another-rank-failed
  summary: Another process of the job ended first
  hints: [connection closed, connection reset, remote process exited]
  remedy: Read the first error among the logs of all ranks.
- id: rank-missing
  summary: A process never started, ended early or came late, or the number of processes is wrong
  remedy: >-
    Start the program once for each rank, with the same num_processes, and read the logs of all ranks. On a slow file
    system, raise initialization_timeout.
- id: proxy
  summary: A proxy takes the connection to the coordinator
  exposed: [{when: {$http_proxy: "?*"}}, {when: {$https_proxy: "?*"}}]
  cannot_be_ruled_out: true
  hints: [proxy]
  remedy: Unset http_proxy and https_proxy, or list the coordinator in no_proxy.
- id: coordinator-unreachable
  summary: The other hosts cannot reach the address or the host name that a rank gave them
  hints: [connection refused, failed to connect, DNS resolution, unable to find address]
  remedy: Give an address that every host can reach, and check that no firewall blocks the port.
- id: worker-joins
  summary: A worker process, such as a data loader's, ran jax.distributed.initialize() again when it imported the program
  hints: [multiprocessing, grain, dataloader]
  remedy: Call jax.distributed.initialize() only under `if __name__ == "__main__"`.
- id: same-rank
  summary: The launcher gave several processes the same process_id
  remedy: Give each process its own process_id, and each job its own port.
- id: restarted-rank
  summary: One process was restarted, and the others were not
  remedy: Restart all processes of the job together.
- id: rank-stalled
  summary: A process or the network was too busy to send its heartbeat
  remedy: Raise heartbeat_timeout_seconds in jax.distributed.initialize(), if your release has that parameter.
- id: ranks-differ
  summary: The processes do not run the same computations in the same order, or one is still compiling or loading data
  hints: [read timeout, timed out waiting]
  remedy: >-
    Let every rank make each call on a global array, also for logging and checkpoints. `doctor --distributed` compares
    the ranks' settings.
- id: wrong-network
  summary: NCCL chose a network interface on which the other hosts cannot be reached
  settings: [NCCL_SOCKET_IFNAME]
  hints: [socketStartConnect, socketPollConnect, no route to host, connection refused, no socket interface, of node nic]
  remedy: Set NCCL_SOCKET_IFNAME to the interface that joins the hosts. NCCL_IB_DISABLE=1 shows whether InfiniBand is at fault.
- id: peer-access
  summary: The cards of this host cannot reach each other's memory directly
  settings: [NCCL_P2P_DISABLE]
  hints: [peer access, p2p, cuMem, nvls]
  remedy: Try NCCL_P2P_DISABLE=1, and then NCCL_CUMEM_ENABLE=0 or NCCL_NVLS_ENABLE=0. If one helps, an admin should check the IOMMU and PCI ACS.
- id: two-ranks-one-card
  summary: Two ranks use the same GPU
  hints: [duplicate GPU detected]
  remedy: Start one process for each card, and give each its own with local_device_ids or CUDA_VISIBLE_DEVICES.
- id: no-scratch-space
  summary: The temporary folder is full or cannot be written
  hints: [could not be opened, could not open, no space left]
  remedy: Set TMPDIR to a folder that has room.
- id: out-of-host-memory
  summary: The kernel or the scheduler killed the process, because it used too much of the host's memory
  hints: [oom, out of memory, memory limit]
  refuted_by: ptxas exited with non-zero error code 139  # that is a segmentation fault
  remedy: >-
    Ask for more memory, or use smaller batches and fewer workers. Memory that grows with each step often comes from
    compiling again and again, which `doctor -- CMD` finds, or from arrays in reference cycles, which `cycles -- CMD` finds.
- id: time-limit
  summary: The scheduler ended the job, at its time limit or to make room for another job
  hints: [time limit, due to preemption, cancelled at]
  remedy: Ask for more time, and save checkpoints.
- id: native-clash
  summary: Two packages in one process bring different copies of a compiled library
  hints: [torch/, packages/tensorflow/, " tensorflow/core/", libtensorflow, cv2/, pyarrow/, mpi4py/, libiomp, libgomp, protobuf, mutex lock failed, create_module, "import_"]
  remedy: Import jax before the other package, or after it, to see whether the order matters. Install both from the same source.
- id: forked-worker
  summary: The process is a fork of one in which JAX had started, and JAX does not survive a fork
  hints: [popen_fork, pytest_forked, forkedfunc, "os.fork()", DataLoader worker]
  needs_a_hint: true
  remedy: Start workers with multiprocessing's spawn method, and run pytest without --forked.
- id: jax-in-a-callback
  summary: A callback that computes with JAX can wait for the computation that has called it, which is a deadlock
  # A user who ends a stuck program with SIGABRT gets the log of a crash.
  hints: [in _wrapped_callback]
  needs_a_hint: true
  refuted_by: Segmentation fault|SIGSEGV
  remedy: >-
    Convert the callback's arguments with numpy.asarray, and use only NumPy there. On a CPU,
    jax.config.update("jax_cpu_enable_async_dispatch", False) before JAX starts helps too.
  links: [https://github.com/jax-ml/jax/issues/25861]
- id: ynn-fusion
  summary: On a CPU, XLA's use of YNNPACK crashes or hangs on some reductions of arrays with many axes
  # It was reproduced on an x86 CPU, with an array of eight axes.
  exposed: [{when: {jaxlib: ">=0.10.2,<0.11.1"}, unless: {xla_cpu_experimental_ynn_fusion_type: "(?!.*reduce).*"}}]
  exposure_is_a_hint: true
  hints: ["slinky::", "ynn::"]
  needs_a_hint: true
  remedy: Use jax 0.11.1 or later, or set --xla_cpu_experimental_ynn_fusion_type=-reduce.
  links: [https://github.com/jax-ml/jax/issues/39257]
- id: constant-nan
  summary: On a CPU, exp under jit gives arbitrary numbers if the compiler can tell that its argument is NaN, as in exp(x * nan)
  # It was reproduced on an x86 CPU, with ten releases from 0.4.35 to 0.11.1. Some of them get expm1 or float64 wrong too.
  exposed: [{when: {jaxlib: ">=0.4.35,<0.11.2"}}]
  exposure_is_a_hint: true
  remedy: Give the NaN to the jitted function as an argument, or use jax 0.11.2 or later.
  links: [https://github.com/jax-ml/jax/issues/29537]
- id: equinox-crash
  summary: jax 0.7.0 is known to crash under Equinox
  exposed: [{when: {jax: "==0.7.0", package: equinox}}]
  exposure_is_a_hint: true
  needs_a_hint: true
  remedy: Use jax 0.6.2, or jax 0.7.2 with Equinox 0.13.1 or later.
  links: [https://github.com/patrick-kidger/equinox/issues/1084]
- id: jaxlib-executable-stack
  summary: jaxlib 0.5.1, which jax 0.5.1 and 0.5.2 use, asks for an executable stack
  # Of 15 wheels from 0.4.18 to 0.6.2, only this one has that mark.
  exposed: [{when: {jaxlib: "==0.5.1"}}]
  needs_a_hint: true
  remedy: Use jax 0.5.3.
  install: [jax==0.5.3]
  links: [https://github.com/jax-ml/jax/issues/26905]
- id: rocm-release
  summary: The installed ROCm is incomplete, or is not the release that JAX's plugin was built for
  settings: [ROCM_PATH]
  remedy: Install the plugin that was built for this ROCm, or use AMD's container for JAX, which has both.
- id: damaged-cache
  summary: An entry of the compilation cache was written by another jaxlib or on another kind of machine, or is damaged
  settings: [JAX_COMPILATION_CACHE_DIR]
  hints: [compilation_cache.py, deserialize_executable, "machine type used for XLA:CPU"]
  remedy: Run once with JAX_ENABLE_COMPILATION_CACHE=false. If that helps, empty the cache, and give each kind of machine its own.
- id: unrolled-loop
  summary: A Python loop under jit has been unrolled into a very long program
  remedy: Use lax.scan or lax.fori_loop there, or apply jit to the body of the loop only.
- id: slow-gpu-compiler
  summary: From jax 0.4.36 on, some programs take hours to compile for a GPU, as those of MJX do
  gpu_only: true
  exposed: [{when: {jaxlib: ">=0.4.36,<=0.5.1"}}]  # the releases of the reports
  exposure_is_a_hint: true
  needs_a_hint: true
  remedy: Use jax 0.4.35, or try a release after 0.5.2.
  links: [https://github.com/jax-ml/jax/issues/26162, https://github.com/jax-ml/jax/issues/26767]
- id: deep-recursion
  summary: The stack overflowed, as it can on a very long unrolled loop
  hints: [KERN_PROTECTION_FAILURE, stack overflow]
  remedy: Use lax.scan in place of a long Python loop under jit, or raise `ulimit -s`.
- id: file-changed
  summary: A file that the process had mapped was replaced or cut short, or /dev/shm is full
  remedy: Do not change the environment while a job runs. In a container, raise --shm-size.
- id: outside-the-domain
  summary: A function got a value for which it is not defined, as in 0/0, the log of a negative number, or the Cholesky factor of a singular matrix
  remedy: Print the operation's inputs with jax.debug.print, and keep them in range. JAX also stops at a NaN that jnp.where would discard later.
- id: singular-derivative
  summary: The function has no finite derivative at this point, as sqrt, a power, log and a norm have none at 0
  hints: [When differentiating the code, in the backward pass, JaxStackTraceBeforeTransformation]
  remedy: >-
    Replace the input before the operation, as in jnp.sqrt(jnp.where(x > 0, x, 1)), and mask the result too. A mask on the
    result alone does not help, because 0 times infinity is NaN.
  links: [https://docs.jax.dev/en/latest/faq.html]
- id: too-few-bits
  summary: A value overflowed, or rounding pushed it out of range
  remedy: Run once with JAX_ENABLE_X64=true, and on a GPU once with JAX_DEFAULT_MATMUL_PRECISION=highest.
- id: checkpoint-of-another-release
  summary: Another release of Orbax wrote it, in a layout that this release does not read
  remedy: Restore it with the release of orbax-checkpoint that saved it, and then save it again.
- id: wrong-checkpoint-folder
  summary: The path names another folder, or the target has a parameter that was not saved
  remedy: Name the folder that holds _METADATA, which a CheckpointManager puts under the step and the item, as in 100/default.
