# Known issues that are recognised only by their messages. Here, `exposed` says which environments
# can get the message.
# Each log line is given to the first issue that matches it, so the more specific message comes first.
# Before you add a sentence here, see whether a family in families.yaml should cover it.
# A summary says only what the message proves. What may lie behind the message goes under `causes`.
#
# Beside the fields that issues.yaml describes:
#   statuses    names of status codes or signals that show it, with * and [AB] as wildcards
#   frames      it is any exception that a file with such a path raises, within site-packages
#   raised_with it is any exception whose text, with its further lines and the code that raised it, has all these regular expressions
#   causes      the issues that can lie behind it, the most usual first
#   replaces    less exact issues, which are left out if the log shows this one too
#   hints       words near another issue's message that point to this one as its cause
#   refuted_by  a regular expression for words near a message or an exception that rule this issue out
#   kinds       the findings of the `judged_by` checks that show it. Without this, any failure there does.
#   needs_gpu            a machine with no GPU is the cause
#   needs_a_hint         it is a rare cause, so it is listed only if a hint or a setting points to it
#   exposure_is_a_hint   an exposed environment makes it likelier, and does not prove it
#   cannot_be_ruled_out  the job may have had the cause, even if this environment does not show it
#   is_of_the_code       the remedy is to change the code. If that code is a library's, other releases are tried.
#   is_of_cudas_libraries  the library that the log names is compared with the package that should supply it
#   is_of_ptxas          the card or the release of PTX that the line names is compared with what ptxas knows
#   gives_a_size         the report compares the size of the failed allocation with the listed cards
#   is_a_consequence     it is left out if another issue in the log explains the failure
#   is_general           it says only that a backend did not start, so it comes after the messages that say why
#   shows_frames         the report says where the frames beside the message point
- id: unknown-flag
  summary: XLA_FLAGS holds a flag that this XLA lacks, so the process ends
  messages: ["Unknown flag* in XLA_FLAGS"]
  judged_by: [flags, co-tenants]
  remedy: Take the flag out, or put it in a policy, which withholds it on a release that lacks it.
  links: [https://github.com/jax-ml/jax/issues/15616, https://github.com/jax-ml/jax/issues/13148]
- id: bad-flag-value
  summary: XLA cannot read the value of a flag, so the process ends
  messages: ["Couldn't interpret value * for flag", "Flag parsing failed"]
  judged_by: [flags]
  remedy: Write the value as the flag's type requires.
  links: [https://github.com/tensorflow/tensorflow/issues/36247]
- id: flags-taken-for-a-file
  summary: XLA_FLAGS does not start with --, so XLA took it for a file's name
  messages: ["to read flags for environment variable"]
  judged_by: [flags]
  remedy: Start the value with a flag, and leave quotes and stray words out.
  links: [https://github.com/openxla/xla/blob/main/xla/parse_flags_from_env.cc]
- id: flag-as-an-argument
  summary: A flag of XLA was given to the program as an argument, and XLA does not read those
  messages: ["FATAL Flags parsing error: Unknown command line flag 'xla_"]
  remedy: Put the flag into XLA_FLAGS or into the policy, or give it to `run --set`.
  links: [https://docs.jax.dev/en/latest/xla_flags.html]
- id: unknown-tpu-flag
  summary: LIBTPU_INIT_ARGS holds a flag that this libtpu lacks
  messages: ["ERROR: Unknown command line flag 'xla_", "ERROR: Unknown command line flag 'megascale_"]
  settings: [LIBTPU_INIT_ARGS]
  judged_by: [flags]
  remedy: Take the flag out, or install the libtpu that it was written for.
  links: [https://github.com/googlecolab/colabtools/issues/4628]
- id: allocator-value
  summary: XLA_PYTHON_CLIENT_ALLOCATOR has a value that this jaxlib lacks, so the GPU plugin does not load
  messages: ["XLA_PYTHON_CLIENT_ALLOCATOR env var must be"]
  settings: [XLA_PYTHON_CLIENT_ALLOCATOR]
  judged_by: [flags]
  remedy: Write one of the values that the message lists.
  links: [https://github.com/jax-ml/jax/issues/39145]
- id: two-fractions
  summary: The memory fraction is set under both its names, so the GPU plugin does not load
  messages: ["XLA_CLIENT_MEM_FRACTION is specified together"]
  settings: [XLA_CLIENT_MEM_FRACTION, XLA_PYTHON_CLIENT_MEM_FRACTION]
  judged_by: [memory]
  remedy: Unset XLA_PYTHON_CLIENT_MEM_FRACTION.
  links: [https://docs.jax.dev/en/latest/gpu_memory_allocation.html]
- id: option-value
  summary: A JAX_ variable has a value that JAX cannot read, so it does not import
  messages: ["ValueError: invalid truth value * for environment", "ValueError: Invalid value * for JAX flag"]
  judged_by: [flags]
  remedy: Correct the variable that the message names.
  links: [https://docs.jax.dev/en/latest/config_options.html]
- id: plugin-api
  summary: A GPU or TPU plugin is from another release than jaxlib
  messages:
    - "Mismatched PJRT plugin PJRT API version"
    - "The plugin is likely built with a later version"
    - "JAX plugin * is installed, but it is not compatible"
    - "Unexpected PJRT_* size: expected"
  hints: [make_c_api_client, load_pjrt_plugin, register_custom_call]
  judged_by: [versions]
  kinds: [plugin-mismatch]
  remedy: Install jax, jaxlib and the plugin in one command, all of one release.
  links: [https://github.com/jax-ml/jax/issues/24901, https://github.com/ma-gilles/recovar/issues/64]
- id: faulty-conda-build
  summary: conda-forge's first CUDA builds of jaxlib 0.6.2 and 0.7.0 define one flag in both jaxlib and the plugin
  messages: ["Flag 'coordination_agent_recoverable' was defined more than once"]
  exposed: [{when: {jaxlib: ">=0.6.2,<=0.7.0", package: cuda-version}}]  # every CUDA build of conda-forge needs that package
  remedy: Update conda's jaxlib to a later build. conda-forge mended the fault in September 2025.
  links: [https://github.com/conda-forge/jaxlib-feedstock/issues/320]
- id: extension-api
  summary: A package's compiled kernels were built for another release of jaxlib
  messages: ["is incompatible with the framework's API version", "Unexpected XLA_FFI_* size: expected"]
  hints: [xla_ffi, ffi_call]
  shows_frames: true
  needs_a_hint: true
  remedy: Install a release of that package that was built for this jaxlib, or build it here. If its API version is the higher one, a newer JAX also cures it.
  links: [https://github.com/flatironinstitute/jax-finufft/issues/201]
- id: no-handler
  summary: JAX has no kernel for a custom call on this platform
  messages: ["No FFI handler registered for", "No registered implementation for *custom call"]
  shows_frames: true
  causes: [plugin-api]
  remedy: If the call is another package's, install its build for this platform and this release of JAX.
  links: [https://github.com/jax-ml/jax/issues/22416]
- id: tpu-in-use
  summary: Another process holds the TPU
  messages: ["The TPU is already in use by", "libtpu.so already in use by"]
  remedy: End that process. A parent process that has called jax.devices() also holds the TPU, so give helper processes JAX_PLATFORMS=cpu.
  links: [https://github.com/jax-ml/jax/issues/10192]
- id: libtpu-mismatch
  summary: libtpu does not fit this release of jax, so it cannot read the kernels that jax gives it
  messages: ["Failed to deserialize the Mosaic module", "Unsupported Mosaic version", "Pallas TPU requires a*libtpu version"]
  remedy: Install jax[tpu] in the release of your jax, which brings the libtpu that goes with it.
  links: [https://github.com/pytorch/xla/issues/9614]
- id: tpu-start
  summary: The TPU's runtime did not start
  messages: ["RuntimeError: Unable to initialize backend 'tpu'", "Failed to initialize TPU system", "slice_builder_worker_addresses"]
  settings: [JAX_PLATFORMS, TPU_PROCESS_ADDRESSES, TPU_WORKER_HOSTNAMES]
  remedy: >-
    If the line says that libtpu is missing, install jax[tpu]. Otherwise start the program on every host of the slice at once,
    and check the TPU_ variables that the job inherits. libtpu writes its own log into /tmp/tpu_logs.
  links: [https://github.com/marin-community/marin/issues/3737]
- id: tpu-kernel-memory
  summary: A kernel needs more of the TPU's small fast memory than its limit allows
  messages: [Ran out of memory in memory space vmem, Ran out of memory in memory space smem]
  remedy: Give the kernel smaller blocks. For vmem, you can also raise vmem_limit_bytes in the kernel's compiler parameters.
  links: [https://github.com/vllm-project/tpu-inference/issues/508]
- id: no-gpu-backend
  summary: JAX was told to use a GPU, and has no CUDA backend
  messages:
    - "RuntimeError: Unknown backend: 'gpu'"
    - "RuntimeError: Unknown backend gpu"
    - "RuntimeError: Unknown backend cuda"
    - "Backend 'cuda' is not in the list of known backends"
    - "assert _default_backend is not None"
    - "RuntimeError: cuDNN is not detected"
    - "Only interpret mode is supported on CPU backend"
  settings: [JAX_PLATFORMS, JAX_PLATFORM_NAME]
  judged_by: [flags, driver]
  needs_cuda: true
  causes: [gpu-hidden, no-gpu-given, library-mismatch]
  remedy: JAX needs its CUDA plugin and a GPU that it can see. The lines before this one may say why the plugin did not start.
  links: [https://docs.jax.dev/en/latest/installation.html]
- id: unknown-backend
  summary: JAX was told to use a backend whose plugin is missing or did not load
  messages:
    - "is not in the list of known backends"
    - "RuntimeError: Unable to initialize backend 'rocm'"
    - "RuntimeError: Unknown backend"
  settings: [JAX_PLATFORMS]
  judged_by: [flags, versions]
  remedy: Name only backends that are installed. In JAX_PLATFORMS, gpu also asks for ROCm.
  links: [https://github.com/jax-ml/jax/issues/25315, https://github.com/jax-ml/jax/issues/12335]
- id: no-cpu-backend
  summary: A callback or jax.debug.print needs JAX's CPU backend, and JAX_PLATFORMS leaves it out
  messages: ["callback failed to find a local CPU device"]
  settings: [JAX_PLATFORMS]
  exposed: [{settings: {JAX_PLATFORMS: "(?!.*cpu).+"}}]
  remedy: Add cpu to the end of the list, as in JAX_PLATFORMS=cuda,cpu.
  links: [https://docs.jax.dev/en/latest/config_options.html]
- id: tpu-fallback
  summary: The machine has a TPU, and JAX fell back to the CPU because libtpu is missing or failed
  messages: ["A Google TPU may be present on this machine"]
  is_at_start: true
  is_general: true
  remedy: Install jax[tpu] in the release of your jax. If it is installed, JAX_PLATFORMS=tpu shows why it does not start.
  links: [https://docs.jax.dev/en/latest/installation.html]
- id: cpu-fallback
  summary: JAX fell back to the CPU, as its CUDA plugin is missing or failed
  messages: ["but a CUDA-enabled jaxlib is not installed", "No GPU/TPU found", "No GPU found", "No GPU detected", "Falling back to CPU"]
  judged_by: [driver, versions, libraries]
  needs_cuda: true
  is_at_start: true
  is_general: true
  causes: [library-mismatch, gpu-hidden, no-gpu-given, driver-too-old]
  remedy: >-
    JAX needs its CUDA plugin and a GPU that it can see. If the log has no error of the plugin, run
    `doctor --require-gpu` where the job runs.
  links: [https://github.com/jax-ml/jax/issues/30050, https://github.com/JeffSHF/ColabDock/issues/28]
- id: driver-mismatch
  summary: The NVIDIA kernel module and libcuda are of different versions
  messages: ["does not match DSO version", "Driver/library version mismatch"]
  statuses: ["*_SYSTEM_DRIVER_MISMATCH", "*SystemDriverMismatch", CUDA_ERROR_COMPAT_*, cudaErrorCompat*]
  judged_by: [driver]
  kinds: [driver-broken]
  replaces: [driver-state, no-device]
  is_at_start: true
  remedy: Reboot after a driver upgrade. In a container, upgrade the host's driver, or take CUDA's compat folder off the loader's path.
  links: [https://github.com/jax-ml/jax/issues/3568, https://github.com/jax-ml/jax/issues/11477]
- id: fabric-manager
  summary: The NVSwitch fabric is not ready
  statuses: ["*_SYSTEM_NOT_READY", "*SystemNotReady", "*_FABRIC_NOT_READY", "*FabricNotReady"]
  is_at_start: true
  remedy: Have an admin start nvidia-fabricmanager, in the driver's own version.
  links: [https://github.com/jax-ml/jax/issues/24866, https://github.com/jax-ml/jax/issues/21299]
- id: no-device
  summary: The process sees no GPU
  messages: ["cuInit* UNKNOWN ERROR (303)", "No visible GPU devices"]
  # XLA gives status 303 when it cannot load libcuda.
  statuses: [CUDA_ERROR_NO_DEVICE, cudaErrorNoDevice, "*_SHARED_OBJECT_INIT_FAILED", "*SharedObjectInitFailed"]
  settings: [CUDA_VISIBLE_DEVICES]
  causes: [gpu-hidden, no-gpu-given, driver-state]
  is_at_start: true
  links: [https://github.com/jax-ml/jax/issues/28376, https://github.com/PlasmaControl/DESC/issues/1996]
- id: driver-state
  summary: The NVIDIA driver did not start for this process
  messages: ["cuInit* CUDA_ERROR_UNKNOWN"]
  judged_by: [driver]
  kinds: [driver-broken, driver-slow]
  cannot_be_ruled_out: true
  is_at_start: true
  is_general: true
  remedy: Load the nvidia-uvm module, or reboot. Users also report this error after the machine was suspended.
  links: [https://github.com/jax-ml/jax/issues/25822, https://github.com/KosinskiLab/AlphaPulldown/issues/571]
- id: cuda-after-fork
  summary: CUDA was called in a process in which it had not started
  statuses: [CUDA_ERROR_NOT_INITIALIZED, cudaErrorInitializationError]
  causes: [early-version-check, fork, compiler-fault, driver-state]
  links: [https://github.com/pytorch/xla/issues/6292]
- id: fork
  summary: The program forked after JAX had started threads, which can deadlock
  messages: ["os.fork() is incompatible with multithreaded code"]
  is_at_start: true
  remedy: Start workers with multiprocessing's spawn method. A fork that only runs another program is safe.
  links: [https://github.com/Smithsonian/layup/issues/302]
- id: old-cudnn
  summary: The cuDNN that was loaded is older than the one that JAX was built for
  messages: ["Loaded runtime CuDNN library: * but source was compiled with"]
  judged_by: [libraries]
  kinds: [old-cudnn]
  is_of_cudas_libraries: true
  remedy: Install a newer cuDNN of the major release that JAX was built for, and see whether another package's pin or LD_LIBRARY_PATH supplies the old one.
  links: [https://github.com/jax-ml/jax/issues/16901, https://github.com/conda-forge/jaxlib-feedstock/issues/329]
- id: cudnn-start
  summary: cuDNN did not start
  messages: ["DNN library initialization failed", "Could not create cudnn handle", "RET_CHECK failure*dnn != nullptr"]
  causes: [library-mismatch, memory-short, driver-too-old, old-cudnn, tensorflow-on-the-card]
  links: [https://github.com/jax-ml/jax/issues/15361, https://github.com/jax-ml/jax/issues/28752]
- id: library-not-loaded
  summary: JAX could not load one of CUDA's libraries
  messages: ["Unable to load cu*. Is it installed?", "Unable to load CUDA.", "undefined symbol: __nvJitLink"]
  causes: [cupti-needs-driver, library-mismatch, no-gpu-given]
  is_at_start: true
  links: [https://github.com/jax-ml/jax/issues/29843, https://github.com/jax-ml/jax/issues/28929]
- id: old-library
  summary: A CUDA library is older than the one that JAX was built against
  messages: ["Outdated cu* installation found", "but JAX was built against version"]
  judged_by: [libraries, versions]
  is_of_cudas_libraries: true
  is_at_start: true
  remedy: >-
    Compare the version in the message with the installed package. If the package is newer, the job loaded another copy,
    through LD_LIBRARY_PATH or through a package such as TensorFlow that it imported first. Otherwise upgrade the package.
  links: [https://github.com/jax-ml/jax/issues/20133, https://github.com/conda-forge/jax-feedstock/issues/149]
- id: ptxas-before-blackwell
  summary: The card is of compute capability 10.0 or later, and the ptxas or the JAX here is older than it
  messages: ["ptxas does not support CC 1", "'sm_1*' is not defined for option 'gpu-name'", "cannot be compiled to future architecture"]
  exposed: [{when: {jaxlib: "<0.5.1"}}]
  is_of_ptxas: true
  cannot_be_ruled_out: true
  replaces: [old-ptxas]
  remedy: Such a card needs jax 0.5.1 and CUDA 12.8, or later ones. Upgrade JAX together with its CUDA wheels, because a newer ptxas alone is not enough.
  links: [https://github.com/google-deepmind/alphafold3/issues/394]
- id: old-ptxas
  summary: The ptxas that XLA found does not suit this JAX or this card, or has a known fault
  messages:
    - "Unsupported .version * current version is"
    - "ptxas does not support CC"
    - "ptxas too old"
    - "is not defined for option 'gpu-name'"
    - "PTX *version * does not support *target"
    - "requires PTX ISA .version"
    - "is known to miscompile XLA code"
    - "ptxas * has a bug"
  hints: [Used ptxas at]  # the end of XLA's warning that ptxas does not know the card
  judged_by: [libraries]
  kinds: [old-ptxas]
  is_of_ptxas: true
  remedy: >-
    Install a newer nvcc package here, and take an old toolkit out of PATH and CUDA_ROOT. If the newest ptxas of your
    CUDA does not know the card either, the card needs JAX for the next major release of CUDA.
  links: [https://github.com/jax-ml/jax/issues/25344, https://github.com/jax-ml/jax/issues/13570]
- id: no-ptxas
  summary: XLA found no ptxas
  messages:
    - "Couldn't find a suitable version of ptxas"
    - "Couldn't invoke ptxas"
    - "Couldn't get ptxas*version"
    - "No PTX compilation provider is available"
    - "no nvlink binary was found"
  judged_by: [libraries]
  remedy: Install CUDA's nvcc package here. NVIDIA's runtime images lack it.
  links: [https://github.com/jax-ml/jax/issues/7239, https://github.com/NixOS/nixpkgs/pull/375186]
- id: driver-older-than-ptxas
  summary: The driver is older than ptxas, so XLA compiles on one thread
  messages: ["XLA is disabling parallel compilation"]
  is_harmless: true
  remedy: Upgrade the driver if compile time matters.
  links: [https://github.com/jax-ml/jax/issues/19821]
- id: no-kernel-image
  summary: This build has no code that the card or its driver can run
  statuses: [CUDA_ERROR_NO_BINARY_FOR_GPU, cudaErrorNoKernelImageForDevice]
  causes: [card-too-new, card-too-old, driver-too-old, custom-kernel, jetson]
  links: [https://github.com/jax-ml/jax/issues/11967, https://github.com/jax-ml/jax/issues/22723]
- id: nccl-shared-memory
  summary: NCCL has run out of shared memory, as with Docker's default of 64 MB
  messages: ["Error while creating shared memory segment /dev/shm"]
  gpu_only: true
  hints: [/dev/shm, ncclShm]
  settings: [NCCL_SHM_DISABLE]
  remedy: Start the container with --shm-size=1g or --ipc=host.
  links: [https://github.com/jax-ml/jax/issues/26465]
- id: no-nccl
  summary: NCCL is not installed where JAX looks
  messages: ["Unable to load NCCL library", "XLA compiled without NCCL support"]
  causes: [library-mismatch]
  remedy: Install JAX with its CUDA libraries.
  links: [https://github.com/jax-ml/jax/issues/18391]
- id: nccl-failure
  summary: NCCL failed; its last warning, in the same line, says what went wrong
  messages: ["NCCL operation * failed: unhandled"]
  statuses: [ncclUnhandledCudaError, ncclSystemError]
  causes: [memory-short, driver-too-old, peer-access, nccl-shared-memory, infiniband, wrong-network, library-mismatch, tensorflow-on-the-card]
  remedy: Run again with NCCL_DEBUG=INFO, and read NCCL's first warning.
  links: [https://github.com/jax-ml/jax/issues/15628, https://github.com/jax-ml/jax/issues/22747]
- id: no-unified-memory
  summary: CUDA gave no unified memory. The host has too little, or the system does not offer it, as under WSL
  messages: ["failed to alloc * bytes unified memory"]
  settings: [TF_FORCE_UNIFIED_MEMORY, XLA_CLIENT_MEM_FRACTION, XLA_PYTHON_CLIENT_MEM_FRACTION]
  remedy: Lower the memory fraction. Under WSL, also unset TF_FORCE_UNIFIED_MEMORY, which a launcher such as AlphaFold's may set.
  links: [https://github.com/google-deepmind/alphafold/issues/197]
- id: torch-memory
  summary: Another library, such as torch or Warp, got no memory on the card
  messages: ["CUDA out of memory", "Warp CUDA error 2: out of memory", "Failed to allocate * bytes on device 'cuda", ERROR_OUT_OF_DEVICE_MEMORY, "cupy.cuda.memory.OutOfMemoryError"]
  causes: [memory-short]
  links: [https://github.com/sanchit-gandhi/whisper-jax/issues/7]
- id: gpu-memory-taken
  summary: The GPU has less free memory than JAX, or a library beside JAX's pool, asked CUDA for
  messages: ["Failed to allocate request for"]  # XLA asked CUDA itself, and not the pool
  statuses: [CUDA_ERROR_OUT_OF_MEMORY, cudaErrorMemoryAllocation]
  settings: [XLA_PYTHON_CLIENT_PREALLOCATE, XLA_CLIENT_MEM_FRACTION, XLA_PYTHON_CLIENT_MEM_FRACTION]
  judged_by: [memory]
  remedy: >-
    Lower XLA_PYTHON_CLIENT_MEM_FRACTION, or use the shared-gpu preset, which switches preallocation off. If you have set
    XLA_CLIENT_MEM_FRACTION, lower that instead, because JAX refuses both together. Run nvidia-smi to see which other
    processes use the GPU. If there are none, make the batch smaller.
  links: [https://github.com/jax-ml/jax/issues/10830, https://github.com/jax-ml/jax/issues/788]
- id: host-memory
  summary: The host has run out of memory, or the job has passed its limit
  messages: ["RESOURCE_EXHAUSTED: Out of memory allocating", "Detected * oom_kill event", "Detected * oom-kill event", "an instance of *bad_alloc", "MemoryError: Unable to allocate"]
  remedy: Make the arrays smaller, or ask for more memory. The cycles command finds arrays that are held too long.
  links: [https://docs.jax.dev/en/latest/device_memory_profiling.html]
- id: optional-allocation
  summary: XLA got no GPU memory for a buffer that it can do without, such as the workspace of a faster algorithm
  messages: ["The caller indicates that this is not a failure"]
  is_harmless: true
  remedy: A larger memory fraction or a smaller batch may make the program faster.
  links: [https://github.com/flatironinstitute/nemos/issues/345]
- id: pool-exhausted
  summary: The program needs more GPU memory than JAX's pool has
  messages:
    - "RESOURCE_EXHAUSTED: Out of memory"
    - "Resource exhausted: Out of memory"
    - "RESOURCE_EXHAUSTED: Failed to allocate"
    - "ran out of memory trying to allocate"
  settings: [XLA_PYTHON_CLIENT_PREALLOCATE, XLA_CLIENT_MEM_FRACTION, XLA_PYTHON_CLIENT_MEM_FRACTION, TF_FORCE_UNIFIED_MEMORY]
  judged_by: [memory]
  causes: [unified-memory-unused]
  replaces: [optional-allocation]
  gives_a_size: true
  remedy: >-
    Make the batch or the input smaller, or use a larger card. If only a little is lacking, raise
    XLA_PYTHON_CLIENT_MEM_FRACTION, which is 0.75 by default. If you have set XLA_CLIENT_MEM_FRACTION, raise that
    instead, because JAX refuses both together. TF_FORCE_UNIFIED_MEMORY=true with a fraction above 1 lets
    the pool spill into the host's memory, which is slow. `doctor program-memory -- CMD` says how much the program needs,
    and the cycles command finds arrays that are held too long. If the program fitted before an upgrade, add
    `--with PACKAGE==VERSION` to that doctor command, with the earlier release of jax or of your library. It then compares the two.
  links: [https://github.com/jax-ml/jax/issues/788, https://github.com/jax-ml/jax/issues/13428]
- id: library-handle
  summary: cuBLAS, cuSOLVER or cuSPARSE did not start
  messages: ["failed to create cublas handle", "operation *Create(&handle) failed", "solverDnCreate(&handle) failed", "No BLAS support for stream", "Failed to initialize BLAS support"]
  causes: [library-mismatch, memory-short, driver-too-old, tensorflow-on-the-card]
  links: [https://github.com/jax-ml/jax/issues/21950, https://github.com/jax-ml/jax/issues/7118]
- id: capture-invalidated
  summary: Another library used the GPU while XLA was recording a CUDA graph
  statuses: [CUDA_ERROR_STREAM_CAPTURE_*, cudaErrorStreamCapture*, "*_CAPTURED_EVENT", "*CapturedEvent"]
  judged_by: [co-tenants]
  exposed: [{settings: {xla_gpu_enable_command_buffer: ".+"}}]
  remedy: Switch command buffers off with --xla_gpu_enable_command_buffer=, as the dali preset does.
  links: [https://github.com/google-deepmind/mujoco_warp/issues/425, https://github.com/NVIDIA/DALI/pull/6449]
- id: threads-forbidden
  summary: The system forbids new threads, as an old Docker does for an image with glibc 2.34 or later
  # The C library's error 1 is EPERM. A limit on threads gives error 11, which is EAGAIN.
  messages: ["(1 vs. 0)*pthread_create() failed", "pthread_create failed*Operation not permitted"]
  remedy: Use Docker 20.10.10 or later, whose seccomp profile lets glibc fall back from the call clone3, or use an older base image.
  links: [https://github.com/moby/moby/issues/42680, https://github.com/google-deepmind/alphafold3/issues/137]
- id: thread-limit
  summary: The process has reached a limit on threads
  messages: ["creation via pthread_create() failed", "LLVM ERROR: pthread_create failed"]
  settings: [NPROC]
  remedy: >-
    Set NPROC to size XLA's pools, narrow the CPU affinity with taskset, or raise `ulimit -u`.
    OMP_NUM_THREADS does not limit XLA.
  links: [https://github.com/jax-ml/jax/issues/24631, https://github.com/jax-ml/jax/issues/16272]
- id: too-many-programs
  summary: LLVM got no memory for one more compiled program
  messages: ["LLVM compilation error: Cannot allocate memory"]
  remedy: >-
    Stop the program from compiling anew in a loop, or call jax.clear_caches(). vm.max_map_count may be the
    limit.
  links: [https://github.com/pasteurlabs/mosaic/issues/15]
- id: ranks-end-apart
  summary: One process came to its end, and the other processes did not follow
  messages: ["Barrier timed out. Id: Shutdown"]
  is_a_consequence: true
  causes: [another-rank-failed, ranks-differ]
  links: [https://github.com/google/orbax/issues/999]
- id: ranks-do-not-meet
  summary: Not all processes reached the coordinator in time
  messages:
    - "DEADLINE_EXCEEDED: Barrier timed out"
    - "DEADLINE_EXCEEDED: Connect() timed out"
    - "CoordinationService/RegisterTask"
    - "JAX distributed service detected fatal errors*DEADLINE_EXCEEDED"
    - "as cluster registration failed"
    - "GetKeyValue() timed out"
    - "Getting local topologies failed"
  causes: [rank-missing, proxy, coordinator-unreachable]
  remedy: "`doctor --distributed` names the rank that is missing."
  links: [https://github.com/ayaka14732/llama-2-jax/issues/20, https://github.com/alpa-projects/alpa/issues/698]
- id: jax-and-jaxlib
  summary: jax and jaxlib are of releases that do not go together
  messages: ["is newer than and incompatible with jax version", "but this version of jax requires version"]
  judged_by: [versions]
  remedy: Install both in one command.
  links: [https://github.com/jax-ml/jax/issues/17638, https://github.com/jax-ml/jax/issues/15876]
- id: old-ml-dtypes
  summary: ml_dtypes is older than this jax needs
  messages: ["JAX requires ml_dtypes version"]
  judged_by: [versions]
  is_of_a_package: true
  remedy: Upgrade ml_dtypes, and the package that holds it back. That is often TensorFlow.
  links: [https://docs.jax.dev/en/latest/changelog.html]
- id: no-jaxlib
  summary: jax or jaxlib is not installed for this Python
  messages: ["jax requires jaxlib to be installed", "No module named 'jaxlib'", "No module named 'jax'"]
  judged_by: [versions]
  remedy: Install both, or start the job with the Python of the environment that has them.
  links: [https://github.com/jax-ml/jax/issues/6071]
- id: half-imported
  summary: An earlier `import jax` failed in this process, or a file of yours is named jax.py
  messages: ["partially initialized module 'jax'", "'jax' is not a package"]
  judged_by: [versions]
  is_of_a_package: true
  remedy: Rename that file, if there is one. Otherwise restart Python, and read the first error.
  links: [https://github.com/BayraktarLab/cell2fate/issues/1]
- id: numpy-abi
  summary: A compiled package was built for another major version of NumPy
  messages: ["_ARRAY_API not found", "numpy.dtype size changed", "ImportError: numpy.core.* failed to import", "Unknown NumPy dtype * itemsize 0"]
  judged_by: [versions]
  is_of_a_package: true
  remedy: Upgrade that package, or install numpy<2.
  links: [https://github.com/jax-ml/jax/issues/21937, https://github.com/jax-ml/jax/issues/24461]
- id: dependency-api
  summary: The code uses a name in ml_dtypes, NumPy or SciPy that the installed release lacks
  messages:
    - "module 'ml_dtypes' has no attribute"
    - "module 'scipy.*' has no attribute"
    - "module 'numpy*' has no attribute"
    - "`np.*` was removed in the NumPy"
  judged_by: [versions]
  is_of_a_package: true
  remedy: Unless the name is misspelt, install matching releases of that library and of the package that uses it.
  links: [https://github.com/jax-ml/jax/issues/20965, https://github.com/onnx/ir-py/issues/187]
- id: jax-api
  summary: The code uses a name that this release of JAX lacks
  messages:
    - "AttributeError: module 'jax' has no attribute"
    - "AttributeError: module 'jax.*' has no attribute"
    - "AttributeError: module 'jaxlib*' has no attribute"
    - "AttributeError: Unrecognized config option: jax_"
    - "cannot import name * from 'jax'"
    - "cannot import name * from 'jax."
    - "cannot import name * from 'jaxlib"
    - "No module named 'jax."
    - "No module named 'jaxlib."
    - "AttributeError: jax.* was removed in JAX"
    - "AttributeError: jax.* was deprecated in JAX"
  judged_by: [versions]
  is_of_a_package: true
  remedy: Unless the name is misspelt, update the code that uses it, or install the JAX that the code was written for.
  links: [https://docs.jax.dev/en/latest/changelog.html]
- id: no-avx
  summary: jaxlib needs AVX instructions, which this CPU or emulator lacks
  messages: ["was built using AVX instructions"]
  remedy: On Apple silicon, install an arm64 Python. In a virtual machine, pass the host's CPU type through.
  links: [https://github.com/jax-ml/jax/issues/31723]
- id: old-libstdcxx
  summary: The system's libstdc++ was loaded first, and is too old for a package
  messages: ["version `GLIBCXX_* not found", "version `CXXABI_* not found"]
  remedy: Install jaxlib from conda-forge too, or put the environment's lib folder first in LD_LIBRARY_PATH.
  links: [https://github.com/jax-ml/jax/issues/10071, https://github.com/jax-ml/jax/issues/7896]
- id: too-few-devices
  summary: The program asks for more devices than JAX has
  messages: ["Number of devices * must be >= the product of mesh_shape", "Number of devices * must equal the product of mesh_shape", "logical devices, but only * XLA devices are available"]
  settings: [CUDA_VISIBLE_DEVICES]
  exposed: [{when: {gpu: "false"}, settings: {xla_force_host_platform_device_count: "1"}, unless: {JAX_NUM_CPU_DEVICES: ".+"}}]
  remedy: >-
    Give the job more devices. On a CPU, the cpu-sharding preset makes eight devices. Under srun or mpirun, each process
    takes only one card unless jax.distributed.initialize() gets local_device_ids.
  links: [https://docs.jax.dev/en/latest/developer.html]
- id: too-few-for-chains
  summary: JAX has fewer devices than chains. If the program sets their number, an import had already started the backend
  messages: ["not enough devices to run parallel chains"]
  exposed: [{when: {gpu: "false"}, settings: {xla_force_host_platform_device_count: "1"}, unless: {JAX_NUM_CPU_DEVICES: ".+"}}]
  is_at_start: true
  remedy: >-
    Put xla_force_host_platform_device_count into the policy, which applies it before any import. The doctor's check
    program-run names the import that comes too early.
  links: [https://github.com/pyro-ppl/numpyro/issues/1421]
- id: set-too-late
  summary: The program set an option, or joined a cluster, after JAX had started its backend
  messages: ["config should be updated before backends are initialized", "initialize() must be called before any JAX"]
  remedy: >-
    Make the call before JAX first computes. An import may already compute, and `doctor program-run -- CMD` names the line
    that does. An option can also go into the policy.
  links: [https://docs.jax.dev/en/latest/config_options.html]
- id: x64-off
  summary: 64-bit types are off, so the program computed in 32 bits
  messages: ["is not available, and will be truncated to dtype"]
  settings: [JAX_ENABLE_X64]
  exposed: [{unless: {JAX_ENABLE_X64: "true|1|on|yes|t|y"}}]
  is_at_start: true
  remedy: Set JAX_ENABLE_X64=true.
  links: [https://github.com/jax-ml/jax/issues/17366, https://github.com/jax-ml/jax/issues/1333]
- id: two-profilers
  summary: A second profiler was started, and profile-guided optimisation counts as one
  messages: ["Another profiling session active", "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS"]
  settings: [JAX_ENABLE_PGLE]
  remedy: Use only one of JAX_ENABLE_PGLE, jax.profiler and Nsight at a time.
  links: [https://github.com/marin-community/marin/pull/8209]
- id: remote-xla-cache
  summary: XLA itself was given a remote path, which only JAX's own compilation cache can use
  messages: ["UNIMPLEMENTED: File system scheme"]
  settings: [JAX_COMPILATION_CACHE_DIR]
  remedy: With a remote compilation cache, set JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES=none. Give a dump a local folder.
  links: [https://github.com/marin-community/marin/pull/3195]
- id: unknown-ptx-release
  summary: XLA's LLVM does not know the newest PTX of this CUDA
  messages: ["'+ptx*' is not a recognized feature for this target"]
  is_harmless: true
  remedy: A newer JAX does not print it.
  links: [https://github.com/openxla/xla/issues/16431]
- id: cache-entry
  summary: An entry of the compilation cache could not be read or written, so JAX compiled again
  messages: ["persistent compilation cache entry for"]
  settings: [JAX_COMPILATION_CACHE_DIR]
  judged_by: [flags]
  is_harmless: true
  remedy: If it repeats, check the folder's permissions and free space, or empty it.
  links: [https://github.com/jax-ml/jax/issues/22281, https://github.com/jax-ml/jax/issues/22718]
- id: registered-twice
  summary: TensorFlow registers its CUDA libraries twice
  messages: ["Attempting to register factory for plugin"]
  is_harmless: true
  remedy: Look elsewhere for the cause of a failure.
  links: [https://github.com/tensorflow/tensorflow/issues/62002]
