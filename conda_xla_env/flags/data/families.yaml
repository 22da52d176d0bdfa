# Whole families of errors, each covered from its makers' own list. The fields are those of errors.yaml, whose
# more specific issues come first. Within a family, the last issue takes every member that is left.

# CUDA's driver and runtime. statuses.json has the lists in cuda.h and driver_types.h.
- id: driver-too-old
  summary: The NVIDIA driver is older than this CUDA needs
  statuses:
    - cudaErrorInsufficient[DL]*
    - CUDA_ERROR_INSUFFICIENT_LOADER_VERSION
    - "*CallRequiresNewerDriver"
    - "*CALL_REQUIRES_NEWER_DRIVER"
    - "*UnsupportedPtxVersion"
    - "*UNSUPPORTED_PTX_VERSION"
    - "*INCOMPATIBLE_CUDA_DRIVER"
  messages: ["Possibly insufficient driver version", "unsatisfied condition: cuda>=", "require CUDA driver version >="]
  judged_by: [driver]
  kinds: [driver-too-old]
  remedy: >-
    Upgrade the driver, or install JAX for the CUDA that nvidia-smi shows. CUDA 12 needs driver 525, and CUDA 13 needs
    driver 580, but some kernels need a driver as new as the environment's ptxas. CUDA reports the same where there is no driver at all.
  links: [https://github.com/martinpacesa/BindCraft/issues/5]
- id: stub-driver
  summary: The process loaded the toolkit's stub of libcuda in place of the driver
  statuses: [CUDA_ERROR_STUB_LIBRARY, cudaErrorStubLibrary]
  settings: [LD_LIBRARY_PATH]
  is_at_start: true
  remedy: Take the folder named stubs out of LD_LIBRARY_PATH.
- id: invalid-device
  summary: The program asked CUDA for a GPU that it cannot see
  statuses: [CUDA_ERROR_INVALID_DEVICE, cudaErrorInvalidDevice, CUFFT_INVALID_DEVICE]
  causes: [local-rank-as-index, more-tasks-than-cards, wrong-device-index]
- id: gpu-busy
  summary: The GPU is in exclusive mode, and another process holds it
  statuses: [CUDA_ERROR_DEVICE_UNAVAILABLE, cudaErrorDevicesUnavailable, "*_CONTEXT_ALREADY_IN_USE", "*DeviceAlreadyInUse"]
  remedy: >-
    Give each process its own card with CUDA_VISIBLE_DEVICES, because JAX opens every card that it sees. Give helper
    processes JAX_PLATFORMS=cpu. `nvidia-smi -q -d COMPUTE` shows the mode.
- id: illegal-access
  summary: A kernel on the GPU crashed, as by using memory that is not its own
  statuses:
    - CUDA_ERROR_ILLEGAL_[AI]*
    - cudaErrorIllegal[AI]*
    - "*_MISALIGNED_ADDRESS"
    - "*MisalignedAddress"
    - CUDA_ERROR_INVALID_ADDRESS_SPACE
    - cudaErrorInvalidAddressSpace
    - CUDA_ERROR_INVALID_PC
    - cudaErrorInvalidPc
    - CUDA_ERROR_LAUNCH_FAILED
    - "*LaunchFailure"
    - "*_HARDWARE_STACK_ERROR"
    - "*HardwareStackError"
    - CUDA_ERROR_ASSERT
    - cudaErrorAssert
  causes: [unified-memory-fault, triton-products, unusual-setting, compiler-fault, huge-array, custom-kernel, old-ptxas, faulty-hardware]
- id: hardware-error
  summary: The card, its memory or its NVLink has reported a hardware fault
  statuses: ["*_UNCORRECTABLE", "*Uncorrectable", CUDA_ERROR_CONTAINED, cudaErrorContained]
  messages: ["GPU has fallen off the bus"]
  remedy: >-
    Distrust this run's results, and run the job on another card. An admin can see the fault with `nvidia-smi -q -d ECC`,
    and reset or replace the card.
- id: kernel-timeout
  summary: The driver ended a kernel that ran too long, as it does on a card that drives a display
  statuses: [CUDA_ERROR_LAUNCH_TIMEOUT, cudaErrorLaunchTimeout]
  remedy: Use a card that drives no display, or split the computation into shorter calls.
- id: kernel-too-large
  summary: A kernel needs more shared memory, registers or threads than this card has
  statuses:
    - "*_LAUNCH_OUT_OF_RESOURCES"
    - "*LaunchOutOfResources"
    - cudaErrorInvalidConfiguration
    - "*_LAUNCH_TOO_LARGE"
    - "*LaunchTooLarge"
    - "*_INVALID_CLUSTER_SIZE"
    - "*InvalidClusterSize"
    - "*_SHARED_MEMORY_INSUFFICIENT"
  messages: ["Shared memory size limit exceeded", "kernel exceeds available shared memory", "Entry function * uses too much", "ptxas*Register allocation failed"]
  remedy: >-
    If the kernel is from Pallas or Triton, use smaller blocks or the library's plain XLA implementation. Otherwise try
    --xla_gpu_enable_triton_gemm=false, or a smaller array.
- id: bad-ptx
  summary: The driver could not compile or load a kernel
  statuses:
    - CUDA_ERROR_INVALID_PTX
    - cudaErrorInvalidPtx
    - CUDA_ERROR_INVALID_IMAGE
    - cudaErrorInvalidKernelImage
    - CUDA_ERROR_INVALID_SOURCE
    - cudaErrorInvalidSource
    - CUDA_ERROR_JIT_*
    - cudaErrorJit*
    - CUDA_ERROR_NOT_FOUND
    - cudaErrorSymbolNotFound
    - cudaErrorInvalidDeviceFunction
  messages: ["nvptx_compiler.cc*Check failed: options.is_autotuning_compilation"]
  causes: [driver-too-old, old-ptxas, card-too-new, card-too-old]
- id: graph-failure
  summary: XLA could not build, update or launch a graph of GPU kernels
  statuses: [CUDA_ERROR_GRAPH_*, cudaErrorGraph*]
  messages: ["Failed to capture gpu graph", "Failed to * CUDA graph", "Failed to * HIP graph", "ran out of memory trying to instantiate"]
  causes: [command-buffers, compiler-fault, custom-kernel]
  links: [https://github.com/google-research/multinerf/issues/139]
- id: no-peer-access
  summary: Two cards cannot use each other's memory
  statuses: ["CUDA_ERROR_PEER_ACCESS_[UN]*", "cudaErrorPeerAccess[UN]*", CUDA_ERROR_TOO_MANY_PEERS, cudaErrorTooManyPeers]
  messages: ["failed to enable peer access from"]
  is_at_start: true
  causes: [peer-access]
- id: mps
  summary: The process could not use NVIDIA's Multi-Process Service
  statuses: [CUDA_ERROR_MPS_*, cudaErrorMps*]
  settings: [CUDA_MPS_PIPE_DIRECTORY]
  remedy: Read the MPS server's log. Start fewer clients, restart the service, or run without it.
- id: not-permitted
  summary: The driver refused the call on this system, as it may in a container, a virtual machine or WSL
  statuses:
    - CUDA_ERROR_NOT_PERMITTED
    - cudaErrorNotPermitted
    - CUDA_ERROR_NOT_SUPPORTED
    - cudaErrorNotSupported
    - CUDA_ERROR_OPERATING_SYSTEM
    - cudaErrorOperatingSystem
    - "*_DEVICE_NOT_LICENSED"
    - "*DeviceNotLicensed"
  settings: [XLA_PYTHON_CLIENT_ALLOCATOR, TF_FORCE_UNIFIED_MEMORY]
  is_at_start: true
  is_a_consequence: true
  remedy: >-
    Check that nvidia-smi works in the same job, and that a virtual GPU has its licence. Try the default allocator with no
    unified memory.
- id: cuda-shutting-down
  summary: CUDA was called while the process was already ending
  statuses: [CUDA_ERROR_DEINITIALIZED, cudaErrorCudartUnloading]
  is_a_consequence: true
  remedy: Call jax.block_until_ready on the last results, and join your threads, before the program ends.
- id: cuda-unknown
  summary: The driver failed, and does not say why
  statuses: [CUDA_ERROR_UNKNOWN, cudaErrorUnknown]
  is_a_consequence: true
  causes: [driver-state, driver-mismatch, memory-short, faulty-hardware]
- id: cuda-call
  summary: CUDA refused a call
  statuses: [CUDA_ERROR_*, cudaError*]
  is_a_consequence: true
  shows_frames: true
  causes: [earlier-error, custom-kernel, driver-too-old, huge-array, compiler-fault]

# NCCL. statuses.json has the list in nccl.h. The messages are the warnings in its library.
- id: nccl-releases-differ
  summary: The ranks of the job have loaded different releases of NCCL
  messages: ["Mismatched NCCL version detected", "NCCL version mismatch with remote peer"]
  remedy: Start every rank in the same environment, with the same LD_LIBRARY_PATH. `doctor --distributed` compares the ranks.
- id: nccl-of-another-release
  summary: The NCCL that was loaded refuses XLA's configuration, as an older NCCL than the one that JAX was built with does
  # XLA leaves a field undefined, which NCCL writes as the least 32-bit integer. An older NCCL does not know that.
  messages: ["Invalid config * attribute value -2147483648"]
  judged_by: [libraries]
  kinds: [foreign-library, shared-files]
  cannot_be_ruled_out: true
  remedy: Install JAX with its CUDA libraries, which include NCCL, and keep other copies of NCCL out of LD_LIBRARY_PATH.
  links: [https://github.com/xai-org/grok-1/issues/173]
- id: nccl-misuse
  summary: NCCL was used in a way that it does not allow
  statuses: [ncclInvalidUsage, ncclInvalidArgument]
  messages: [corrupted comm object detected]
  causes: [two-ranks-one-card, tensorflow-on-the-card, library-mismatch, extension-api]
  remedy: NCCL's last warning says what it refused. If the log has none, run again with NCCL_DEBUG=WARN.
- id: nccl-remote
  summary: NCCL lost or never reached another rank
  statuses: [ncclRemoteError, ncclTimeout]
  causes: [another-rank-failed, infiniband, wrong-network]
- id: nccl-no-network
  summary: NCCL found no network interface to use
  messages: ["no socket interface found"]
  settings: [NCCL_SOCKET_IFNAME]
  remedy: Set NCCL_SOCKET_IFNAME to an interface that `ip link` shows on every host, or unset it.
- id: nccl-status
  summary: NCCL failed
  statuses: [nccl*]
  causes: [infiniband, wrong-network, library-mismatch, two-ranks-one-card, peer-access, tensorflow-on-the-card]
  remedy: Run again with NCCL_DEBUG=INFO, and read NCCL's first warning.
- id: infiniband
  summary: NCCL's connection over InfiniBand or RoCE failed
  messages:
    - "NCCL WARN Call to ibv_* failed"
    - "NET/IB*Got completion from peer"
    - "NET/IB*Got completion with error"
    - "NCCL WARN NET/IB*Unable to"
  settings: [NCCL_IB_HCA, NCCL_IB_GID_INDEX]
  hints: [Call to ibv_, Got completion, Got async error event]
  needs_a_hint: true
  remedy: >-
    With NCCL_IB_DISABLE=1, NCCL uses ordinary sockets, which are slower. If the job then works, an admin should check the
    adapters. If ibv_reg_mr or ibv_create_* failed, raise `ulimit -l`. If ibv_modify_qp failed, check NCCL_IB_HCA and
    NCCL_IB_GID_INDEX. An error in a completion can also mean that the other rank has ended.
  links: [https://github.com/jax-ml/jax/issues/22740]
- id: nccl-warning
  summary: NCCL logged a warning
  messages: ["NCCL WARN "]
  is_a_consequence: true
  is_at_start: true  # NCCL goes on after some warnings
  causes: [two-ranks-one-card, another-rank-failed, nccl-shared-memory, peer-access, wrong-network, library-mismatch]

# cuBLAS, cuDNN, cuSOLVER, cuSPARSE and cuFFT. statuses.json has the list in each one's header. The messages are how
# jaxlib's gpu_kernel_helpers.cc and XLA spell those statuses.
- id: library-memory
  summary: One of CUDA's libraries got no memory for its work
  statuses: ["*_ALLOC_FAILED", "*_ALLOCATION_FAILED", "*_INSUFFICIENT_RESOURCES", CUFFT_NO_WORKSPACE]
  messages: ["cuSolver allocation failed", "cuBlas allocation failure", "Failed to *cuFFT*plan", "Unable to allocate *workspace for"]
  causes: [memory-short, library-mismatch, tensorflow-on-the-card]
- id: library-parts
  summary: One of CUDA's libraries lacks a part of itself, or has a part of another release
  statuses: ["*SUBLIBRARY_*", "*VERSION_MISMATCH", "*_PREREQUISITE_MISSING", "*_INCOMPATIBLE_CUDART", CUFFT_MISSING_*, CUFFT_NV*]
  messages: ["Could not load library libcudnn", "Unable to load any of {libcudnn", "Cannot load symbol cu"]
  causes: [library-mismatch]
- id: library-card
  summary: One of CUDA's libraries does not support this card
  statuses: ["*_ARCH_MISMATCH"]
  messages: ["cuSolver architecture mismatch", "cuBlas architecture mismatch"]
  causes: [card-too-old, unsupported-operation, card-too-new]
- id: unsupported-card
  summary: JAX has found a card that it does not support
  messages: ["lower than the minimum supported compute capability"]
  is_at_start: true
  causes: [card-too-old]
- id: library-start
  summary: One of CUDA's libraries did not start
  statuses: ["*_STATUS_NOT_INITIALIZED", CUFFT_SETUP_FAILED]
  messages: ["cuSolver has not been initialized", "cuBlas has not been initialized"]
  causes: [memory-short, library-mismatch, driver-too-old, tensorflow-on-the-card]
- id: library-refusal
  summary: One of CUDA's libraries refused an operation
  statuses: ["*_NOT_SUPPORTED*", "*_BAD_PARAM*", "*_INVALID_*", CUFFT_NOT_IMPLEMENTED]
  messages: ["cuSolver not supported error", "cuSolver invalid value error", "cuSolver matrix type not", "cuBlas not supported error", "cuBlas invalid value error"]
  shows_frames: true
  causes: [library-mismatch, unsupported-operation, huge-array, card-too-new]
- id: singular-matrix
  summary: The matrix is singular
  statuses: ["*_ZERO_PIVOT", "*_MATRIX_SINGULAR"]
  messages: ["cuSolver zero pivot"]
  shows_frames: true
  remedy: Check the matrix for NaNs, and add a small multiple of the identity or use a least-squares solver.
- id: no-algorithm
  summary: Every algorithm that XLA tried for a convolution or a product failed
  messages: ["Failed to determine best cudnn convolution", "All algorithms tried for", "Autotuning failed for HLO", "No valid config found", "Failed to get configs for", "provided by cuDNN heuristics worked", "No reference output found"]
  causes: [cudnn-drops-the-card, triton-products, memory-short, library-mismatch, card-too-new, autotuner-fault, card-too-old, unsupported-operation]
- id: algorithms-differ
  summary: XLA tried several kernels for a product or a convolution on this card, and their results differ
  messages: ["buffer_comparator.cc*Difference at", "Results do not match the reference", "Results mismatch between different * algorithms"]
  is_at_start: true
  remedy: >-
    XLA goes on with one of them, and a difference in the last digits is only rounding. `doctor precision convolution` tests
    this card. If your results are wrong, try JAX_DEFAULT_MATMUL_PRECISION=highest, then --xla_gpu_enable_triton_gemm=false,
    and then another release of JAX.
  links: [https://github.com/martinpacesa/BindCraft/issues/114, https://github.com/jax-ml/jax/issues/27188]
- id: algorithm-writes-outside
  summary: A kernel that XLA tried has written outside its buffer, so this run's results may be wrong
  messages: ["Detected *out-of-bounds write in", "Redzone mismatch in", "out-of-bounds write detected past"]
  causes: [triton-products, library-mismatch, compiler-fault, faulty-hardware]
- id: library-failure
  summary: One of CUDA's libraries failed while it worked
  statuses: ["CU*_STATUS_*", CUFFT_*]
  messages:
    ["cuSolver internal error", "cuSolver mapping error", "cuSolver invalid license", "cuSolver execution failed", "Unknown cuSolver error",
     "cuBlas internal error", "cuBlas mapping error", "cuBlas license error", "cuBlas execution failed", "Unknown cuBlas error"]
  shows_frames: true
  causes: [cudnn-drops-the-card, library-mismatch, memory-short, card-too-new, card-too-old, huge-array, earlier-error]

# AMD's runtime and libraries. Their statuses are recognised by their prefixes only, and no check examines ROCm.
- id: rocm-card
  summary: This build of ROCm or of JAX has no code for the AMD card
  messages: [hipErrorNoBinaryForGpu, HIP_ERROR_NoBinaryForGpu, hipErrorInvalidDeviceFunction, "unsupported AMDGPU version", "Cannot read *TensileLibrary"]
  settings: [HSA_OVERRIDE_GFX_VERSION]
  remedy: Install a ROCm and a plugin that list the card's gfx name. For a close relative of a listed card, set HSA_OVERRIDE_GFX_VERSION.
- id: rocm-linker
  summary: XLA did not find ROCm's linker
  messages: [unable to find ld.lld]
  settings: [ROCM_PATH, LLVM_PATH]
  remedy: Set LLVM_PATH to the llvm folder of your ROCm, such as /opt/rocm/llvm.
  links: [https://github.com/ROCm/rocm-install-on-linux/issues/229]
- id: rocm-status
  summary: ROCm or one of its libraries failed
  messages: ["HIP_ERROR_", ": hipError", "HSA_STATUS_ERROR", ": miopenStatus", "MIOpen Error: ", "rocblas_status_", "Memory access fault by GPU node"]
  causes: [rocm-release, memory-short, compiler-fault]

# ptxas and nvlink. The messages are in their binaries, and XLA adds the exit code.
- id: old-nvlink
  summary: The nvlink that XLA found is older than its ptxas
  messages: ["Input file * newer than toolkit", "nvlink*is incompatible with target ABI version", "nvlink fatal*is not defined for option"]
  hints: [nvlink exited, nvlink fatal, nvlink error]
  judged_by: [libraries]
  kinds: [old-nvlink]
  cannot_be_ruled_out: true
  remedy: >-
    Take the old CUDA toolkit out of PATH and CUDA_ROOT, or install a newer nvcc package here. With
    --xla_gpu_force_compilation_parallelism=1, XLA needs no nvlink.
  links: [https://github.com/danijar/dreamerv3/issues/64]
- id: card-unknown-to-cuda
  summary: This release of CUDA does not compile for the card
  messages: [NVJITLINK_ERROR_UNSUPPORTED_ARCH, NVJITLINK_ERROR_UNRECOGNIZED_ARCH]
  remedy: Below compute capability 7.5, make a new environment with JAX for CUDA 12. For a new card, upgrade JAX together with CUDA's wheels.
- id: feature-of-a-newer-card
  summary: The code uses a type or a kernel that needs a newer card
  messages:
    - "requires .target sm_"
    - "not supported on .target"
    - "cannot be compiled for architecture"
    - "only supported on Ampere"
    - "only enabled for Ampere"
    - "only supported on *compute capability"
    - "requires SM80"
    - "unsupported on this GPU"
    - "not supported on this GPU"
    - "Error: *requires*compute capability"
  shows_frames: true
  remedy: >-
    Choose the library's plain XLA implementation in place of its Triton, Pallas or cuDNN kernel, and float32 or float16
    in place of bfloat16, or use a newer card. Those kernels and bfloat16 need compute capability 8.0.
- id: cuda-tool
  summary: ptxas or nvlink failed
  messages: ["ptxas exited with non-zero", "nvlink exited with non-zero", "ptxas fatal", "ptxas error", "nvlink fatal", "nvlink error", "ptxas returned an error"]
  is_a_consequence: true
  causes: [triton-products, old-ptxas, old-nvlink, no-scratch-space, out-of-host-memory, compiler-fault]

# The dynamic loader. The messages are those of glibc's ld.so, and of dyld on macOS.
- id: no-driver-library
  summary: The process did not find libcuda, which is part of the NVIDIA driver
  messages: ["libcuda.so*cannot open shared object file"]
  is_at_start: true
  causes: [no-gpu-given]
- id: optional-library
  summary: TensorFlow or JAX looked for a library that it can do without
  messages: ["libnvinfer*cannot open shared object file", "libtpu.so: cannot open shared object file", "Could not load dynamic library *dlerror"]
  is_harmless: true
  remedy: Install libtpu only for a TPU, and a library of CUDA only if the job should use a GPU and does not.
- id: cuda-library-fault
  summary: One of CUDA's libraries did not load
  messages:
    - "libcu*cannot open shared object file"
    - "libnv*cannot open shared object file"
    - "libnccl*cannot open shared object file"
    - "libcu*undefined symbol"
    - "libcu*not defined in file"
    - "undefined symbol: nccl"
    # XLA calls each library through a stub, which says this if the library did not load.
    - "cudaGetErrorString symbol not found"
    - "The cu* library was not found"
  causes: [library-mismatch]
- id: old-glibc
  summary: A package was built for a newer C library than this system has
  messages: ["version `GLIBC_*not found"]
  remedy: Install that package from conda-forge, which builds for older systems, or run in a container. Do not replace the system's glibc.
- id: symbol-mismatch
  summary: A compiled library was built against another release of a library that it uses
  messages: ["undefined symbol: ", "version `*' not found (required by", "not defined in file *with link time reference", "dlopen(*Symbol not found"]
  settings: [LD_LIBRARY_PATH, LD_PRELOAD]
  shows_frames: true
  causes: [plugin-api]
  remedy: >-
    Rebuild or reinstall the package whose file the message names, so that it fits the releases installed now. Keep other
    copies of its libraries out of LD_LIBRARY_PATH.
- id: rocm-library
  summary: One of ROCm's libraries did not load
  messages: ["libroc*cannot open shared object file", "libhip*cannot open shared object file", "libamd*cannot open shared object file", "libMIOpen*cannot open shared object file", "librccl*cannot open shared object file"]
  causes: [rocm-release]
- id: missing-library
  summary: The loader did not find a compiled library
  messages: ["cannot open shared object file", "dlopen(*Library not loaded"]
  settings: [LD_LIBRARY_PATH]
  shows_frames: true
  remedy: Install the package that has the library that the message names, or load the module that provides it.
- id: windows-library
  summary: Windows could not load a compiled library
  messages: [DLL load failed while importing]
  shows_frames: true
  remedy: >-
    Install Microsoft's current Visual C++ Redistributable. If jax imports by itself, import it before the other packages,
    because one of them may bring an older msvcp140.dll.
  links: [https://github.com/jax-ml/jax/issues/16664]
- id: executable-stack
  summary: A library asks for an executable stack, which glibc 2.41 and some sandboxes refuse
  messages: ["cannot enable executable stack"]
  causes: [jaxlib-executable-stack]
  remedy: Run `patchelf --clear-execstack` on the file that the message names, or upgrade its package. Upgrade jaxlib only together with jax.
- id: static-tls
  summary: A library was loaded too late to get its thread-local memory
  messages: ["cannot allocate memory in static TLS block"]
  remedy: Import that package first, or name the library in LD_PRELOAD.
- id: wrong-binary
  summary: A library is damaged, or was built for another kind of machine
  messages: ["invalid ELF header", ".so*: file too short", "wrong ELF class", ": ELF file ", "ELF load command", "CPU ISA level is lower than required", "mach-o file, but is an incompatible architecture"]
  remedy: Reinstall the package whose file the message names, with a Python that was built for this machine. A full disk can cut files short.
- id: cannot-map-library
  summary: The loader could not map a library into memory
  messages: ["failed to map segment from shared object", "cannot map zero-fill pages", "cannot restore segment prot", "cannot change memory protections"]
  remedy: Raise `ulimit -v` or the job's limit on virtual memory. Also check that the environment's file system is not mounted with noexec.

# Fatal signals, by the C library's names, and the checks that abort a process.
- id: defined-twice
  summary: Two compiled libraries in the process define the same flag or message type
  messages: ["Flag * was defined more than once", "File already exists in database", "registered more than once"]
  causes: [plugin-api, native-clash]
- id: openmp-clash
  summary: Intel's OpenMP runtime stopped the process, as it does beside another copy of OpenMP
  messages: ["OMP: Error #13", "OMP: Error #15"]
  causes: [native-clash]
  links: [https://github.com/pytorch/pytorch/issues/97635]
- id: blas-threads
  summary: OpenBLAS, which JAX uses for decompositions on the CPU, runs more threads than its build or the system allows
  messages:
    - "precompiled NUM_THREADS exceeded"
    - "you tried to allocate too many memory regions"
    - "BLAS : Bad memory unallocation"
    - "OpenBLAS blas_thread_init: pthread_create failed"
  hints: [openblas, lapack]
  needs_a_hint: true
  remedy: Set OPENBLAS_NUM_THREADS=1. If that helps, a number up to 32 may work too.
  links: [https://github.com/jax-ml/jax/issues/39292]
- id: failed-check
  summary: XLA stopped the process at one of its own checks
  messages: ["] Check failed: ", "RET_CHECK failure", "LLVM ERROR: ", "Bad StatusOr access", "Attempting to fetch value instead of handling error"]
  is_a_consequence: true
  shows_frames: true
  causes: [triton-products, unusual-setting, old-metal-plugin, compiler-fault, plugin-api, card-too-new]
- id: invalid-compiler-code
  summary: One step of the compiler refused the code that an earlier step had made
  # MLIR's verifier quotes the name of the operation, as in 'scf.if' op. Its conversions and XLA use the other words.
  messages:
    - "'*.*' op "
    - "failed to legalize operation"
    - "during context [hlo verifier]"
    - "This probably indicates a bug in the HLO"
    - "This is a bug in the computation partitioner"
    - "please file a bug for XLA"
    - "Failed to compute symbolic tile"
    - "dimension is too fragmented"
  is_a_consequence: true
  shows_frames: true
  causes: [old-metal-plugin, unusual-setting, compiler-fault, custom-kernel, triton-products, plugin-api]
  links: [https://github.com/jax-ml/jax/issues/39157]
- id: illegal-instruction
  summary: The process ran an instruction that this CPU lacks
  statuses: [SIGILL]
  shows_frames: true
  causes: [no-avx, damaged-cache]
- id: killed
  summary: The process was killed from outside
  statuses: [SIGKILL]
  messages: ["OOMKilled", "Out of memory: Killed process"]
  is_a_consequence: true
  causes: [out-of-host-memory, time-limit]
- id: terminated
  summary: The process was told to end, or reached a limit of its job
  statuses: [SIGTERM, SIGXCPU, SIGXFSZ]
  is_a_consequence: true
  causes: [another-rank-failed, time-limit]
- id: bus-error
  summary: The process used memory that the system cannot supply
  statuses: [SIGBUS]
  is_a_consequence: true
  shows_frames: true
  causes: [file-changed, nccl-shared-memory, deep-recursion, damaged-cache]
- id: crash
  summary: Compiled code crashed the process
  statuses: [SIG*]
  # These are the messages that the C and C++ runtimes print before they abort, and faulthandler's message on Windows.
  messages:
    - "double free or corruption"
    - "free(): "
    - "malloc(): "
    - "munmap_chunk(): "
    - "corrupted size vs. prev_size"
    - "corrupted double-linked list"
    - "stack smashing detected"
    - "malloc: * error for object"
    - "terminate called "
    - "libc++abi: terminating"
    - "Windows fatal exception: "
  is_a_consequence: true
  shows_frames: true
  causes: [cupti-crash, triton-products, forked-worker, jax-in-a-callback, blas-threads, compiler-fault, ynn-fusion, equinox-crash, plugin-api, library-mismatch, card-too-new, native-clash, damaged-cache, deep-recursion, unusual-setting, crashing-flag]
- id: kernel-died
  summary: The notebook's kernel ended, and the notebook does not say why
  messages: ["kernel appears to have died", "The Kernel crashed while", "DeadKernelError", "KernelRestarter: restarting kernel", "Your session crashed"]
  is_a_consequence: true
  causes: [cupti-crash, out-of-host-memory, library-mismatch, compiler-fault, native-clash]
  remedy: Run the same code as a script under `doctor -- CMD`, which shows the signal and the frames.

# The service that coordinates the processes of a job, and XLA's own waits. The messages are in jaxlib's binary.
- id: rank-joined-twice
  summary: Two processes joined the job under one rank
  messages: ["tried to connect with a different incarnation", "a request from a newer incarnation", "Incarnation ID mismatch", "wrong service incarnation"]
  causes: [worker-joins, same-rank, restarted-rank]
  links: [https://github.com/google/grain/issues/802]
- id: coordinator-port
  summary: The coordinator could not listen on its address and port
  messages: ["Failed to add port to server", "No address added out of total", "Failed to start RPC server"]
  remedy: End the earlier job that holds the port, or choose another port. The address must be one of the host of rank 0.
- id: rank-lost
  summary: A process of the job stopped answering
  messages:
    - "heartbeat timeout. This indicates"
    - "stopped sending heartbeats"
    - "Failed to send RPC to coordination service"
    - "Shutdown barrier * has failed"
    - "Coordination service has stopped"
    - "JAX distributed service detected fatal errors"
  is_a_consequence: true
  causes: [another-rank-failed, out-of-host-memory, time-limit, rank-stalled]
- id: collective-waits
  summary: A collective operation waits for a device or a rank that has not come
  messages: ["This thread has been waiting for*may be stuck", "Termination timeout for*exceeded"]
  is_a_consequence: true
  causes: [ranks-differ, peer-access, infiniband, wrong-network, another-rank-failed]
  remedy: If a later line says "unstuck", the device was only slow, and nothing is wrong.
- id: never-joined
  summary: A library needs the service that joins the processes, and the program has not started it
  messages: ["Distributed system is not available"]
  remedy: Call jax.distributed.initialize() at the start of the program, before JAX computes.
- id: no-cpu-collectives
  summary: Several processes compute on CPUs, and nothing joins those CPUs
  messages: ["Multiprocess computations aren't implemented on the CPU backend"]
  # JAX ignores the variable of this option up to 0.5.0.
  remedy: >-
    Call jax.config.update("jax_cpu_collectives_implementation", "gloo") before JAX starts. Before jax 0.4.27, set the option
    jax_cpu_enable_gloo_collectives to True instead. If the job should use GPUs, find out why JAX chose the CPU.
- id: gloo-failure
  summary: Gloo, which joins the CPUs of several processes, failed
  messages: ["Gloo * failed: "]
  is_a_consequence: true
  causes: [another-rank-failed, coordinator-unreachable, ranks-differ]

# The statuses of XLA itself that say something of the environment. The others, such as INTERNAL, may
# carry an error of the user's own code.
- id: program-too-large
  summary: The compiled program needs more memory than the device has
  messages: ["Can't reduce memory use below", "Ran out of memory in memory space", "RuntimeError: RESOURCE_EXHAUSTED: *memory"]
  is_a_consequence: true
  remedy: Make the batch or the input smaller, use jax.checkpoint, or spread the arrays over more devices.
- id: dlpack-layout
  summary: JAX cannot take a tensor whose memory is in another order than its axes, as after a transpose
  messages: [from_dlpack got array with non-default layout, Only DLPack tensors with trivial]
  remedy: Make the tensor contiguous first, as with tensor.contiguous() in torch.
- id: not-implemented
  summary: The backend lacks an operation that JAX asked for
  messages: ["RuntimeError: UNIMPLEMENTED: "]
  is_a_consequence: true
  shows_frames: true
  causes: [old-metal-plugin, plugin-api, unsupported-operation, card-too-new]

# The advice that the CUDA plugin's binary holds for other faults.
- id: pinned-memory
  summary: The arrays that the program keeps in the host's memory have passed XLA's limit for them
  messages: ["set the environment variable XLA_PJRT_GPU_HOST_MEMORY_LIMIT_GB"]
  remedy: Raise XLA_PJRT_GPU_HOST_MEMORY_LIMIT_GB from its default of 64.
- id: faulty-cudnn-attention
  summary: This release of cuDNN has a known fault in its attention
  messages: ["SDPA * is not supported on cuDNN * due to known bugs", "cuDNN 9.14.0 has a known bug"]
  remedy: Install the cuDNN that the message names, or pass implementation="xla".
- id: attention-needs-newer-cudnn
  summary: The attention that the program asks for needs a newer cuDNN, or a newer card
  messages: ["requires cudnn version >=", "is only supported starting cudnn", "operation is not supported on cudnn"]
  remedy: Install the cuDNN that the message names, or pass implementation="xla".
- id: no-lowering
  summary: An operation has no version for this kind of device, or for a Pallas kernel
  messages: ["MLIR translation rule for primitive * not found for platform", "Unimplemented primitive in Pallas", "is only implemented on the CPU backend", "not implemented in the Triton backend", "Mosaic failed to compile TPU kernel:*support"]
  shows_frames: true
  is_of_the_code: true
  remedy: >-
    Write that step with other operations, or compute it on the CPU with jax.default_device or jax.pure_callback. If the operation
    comes from another package than JAX, install that package's build for this device.
  links: [https://github.com/jax-ml/jax/issues/28927, https://github.com/jax-ml/jax/issues/31876]
- id: shared-autotune-folder
  summary: XLA could not use its folder of autotuning results, which JAX puts into the compilation cache
  messages: ["PERMISSION_DENIED: *per_fusion_", "NOT_FOUND: *per_fusion_"]
  settings: [JAX_COMPILATION_CACHE_DIR]
  remedy: Set JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES=none, or give each user and each process a cache folder of its own.
  links: [https://github.com/goodfire-ai/spd/issues/974]
- id: profiler-off
  summary: The profiler could not use CUPTI, so its trace has no GPU activity
  messages: [CuptiErrorManager is disabling profiling, "cupti*: ignored due to a previous error", CUPTI_ERROR_INSUFFICIENT_PRIVILEGES]
  is_at_start: true
  remedy: >-
    The first line about CUPTI says why. The driver may allow profiling only to root, which in a container needs --cap-add SYS_ADMIN.
    Another profiler, such as Nsight, may already hold CUPTI. Otherwise `doctor libraries` shows whether CUPTI loads.
- id: inexact-timing
  summary: XLA timed one of the kernels that it compares less exactly than usual
  messages: [Delay kernel timed out]
  is_harmless: true
  remedy: Nothing needs to be done.
- id: no-temporary-file
  summary: XLA could not make a temporary file for the GPU's compiler
  messages: ["couldn't get temp * file name"]
  settings: [TMPDIR]
  remedy: Set TMPDIR to a folder that exists, that the job may write, and that has free space.
  links: [https://github.com/jax-ml/jax/issues/11190]
- id: program-over-2-gib
  summary: The program is larger than the 2 GiB that XLA can serialize, as it is if a jitted function has captured large arrays
  messages: [Failed to serialize the HloModuleProto, "HloModuleProto exceeded maximum protobuf size", "HloProto exceeded maximum protobuf size"]
  shows_frames: true
  remedy: Pass the weights and the data as arguments, and do not use them as constants from the enclosing scope.
- id: cache-of-another-cpu
  summary: An entry of the compilation cache was compiled for other features of the CPU than XLA finds here
  messages: [Loading XLA:CPU AOT result. Target machine feature]
  settings: [JAX_COMPILATION_CACHE_DIR]
  is_at_start: true
  remedy: Give each kind of machine its own cache folder. Users of jax 0.9.1 to 0.10.1 also get this line on the machine that wrote the entry.
  links: [https://github.com/jax-ml/jax/issues/38445]
- id: no-linking
  summary: XLA compiled a program in several parts, and could not link them
  messages: ["The CUDA linking API did not work"]
  remedy: Set the flag that the message names, so that XLA links nothing. Or use an nvlink, or else a driver, that is as new as ptxas.
- id: autotuning-memory
  summary: XLA ran out of GPU memory while it compared kernels
  messages: ["Autotuning candidate failed with out of memory"]
  remedy: Make the batch smaller. With --xla_gpu_autotune_level=3, XLA keeps no second result to compare, and so needs less memory.
- id: slow-folding
  summary: XLA compiles slowly, because it computes with a large constant, such as an array that a jitted function has captured
  messages: ["Constant folding an instruction is taking"]
  is_at_start: true
  remedy: Pass the array as an argument. Or set --xla_disable_hlo_passes=constant_folding.
- id: slow-compilation
  summary: XLA has been compiling one program for minutes
  messages: ["Very slow compile?"]
  is_at_start: true
  causes: [slow-gpu-compiler, unrolled-loop, compiler-fault]
  remedy: With JAX_COMPILATION_CACHE_DIR, only the first run has to wait.

# The parts of JAX that meet the environment. Any exception that one of them raises or logs belongs to it.
- id: cluster-detection
  summary: JAX took this process for a rank of a cluster job, and did not find all that such a job provides
  frames: [jax/_src/clusters/*]
  remedy: >-
    Start the program with srun or mpirun, because a shell or a batch script has only some of their variables. For one
    process, leave out jax.distributed.initialize(), or give it the address, the number of processes and the rank.
- id: joining-the-cluster
  summary: The process could not join the other processes of its job
  frames: [jax/_src/distributed.py]
  remedy: >-
    For one process, leave out jax.distributed.initialize(). For several, call it once, before JAX computes. Outside srun
    or mpirun, give it the address, the number of processes and the rank. Every rank must be able to reach that address, with no proxy between.
- id: jaxlib-without-cuda
  summary: This jaxlib was built without CUDA, so JAX used the CPU
  messages: ["backend 'cuda': *no attribute 'GpuAllocatorConfig'", "backend 'cuda': *Could not find registered platform"]
  needs_cuda: true
  is_at_start: true
  remedy: If the job should use a GPU, install JAX with its CUDA plugin.
- id: no-virtual-memory
  summary: The card lacks CUDA's virtual memory management, as a share of a virtual GPU does
  messages: ["does not support CUDA Virtual Memory Management"]
  remedy: Use a whole card. A user reports that jax 0.10.0 and earlier work on such a share.
  links: [https://github.com/openxla/xla/issues/49252]
- id: no-usable-card
  summary: CUDA started, and XLA could open none of the cards
  messages: ["no supported devices found for platform CUDA"]
  is_a_consequence: true
  causes: [local-rank-as-index, more-tasks-than-cards, memory-short, gpu-busy, card-too-old]
  remedy: The warnings before this line say why each card failed.
- id: cuda-start
  summary: JAX's CUDA backend did not start
  messages: ["Unable to initialize backend 'cuda'", "CUDA backend failed to initialize"]
  frames: ["jax_plugins/xla_cuda*"]
  is_general: true
  is_at_start: true
  causes: [library-mismatch, plugin-api, no-gpu-given, driver-too-old]
- id: backend-start
  summary: JAX could not start the backend that it was told to use
  frames: [jax/_src/xla_bridge.py, jax/_src/lib/xla_bridge.py]
  settings: [JAX_PLATFORMS]
  is_general: true
  is_a_consequence: true
  causes: [plugin-api, no-gpu-given, library-mismatch, driver-too-old]

# The classes in jax.errors. JAX raises them for code that its transformations cannot trace.
- id: traced-value
  summary: The code needs a concrete value, but under jit, vmap, grad or scan it has only a tracer
  messages:
    - "TracerBoolConversionError: "
    - "TracerIntegerConversionError: "
    - "ConcretizationTypeError: "
    # For a traced shape and a traced slice, JAX raises Python's own classes.
    - "Shapes must be 1D sequences of concrete values*Trace"
    - "slice indices must have static start/stop/step*Trace"
  shows_frames: true
  is_of_the_code: true
  remedy: Use jnp.where or lax.cond in place of `if`, and lax.dynamic_slice in place of a traced slice. Name an argument that decides a shape in static_argnums.
- id: traced-array
  summary: The code passes a tracer to NumPy, or indexes a NumPy array with one
  messages: ["TracerArrayConversionError: "]
  shows_frames: true
  is_of_the_code: true
  remedy: Use jax.numpy there, convert the indexed array with jnp.asarray, or call NumPy through jax.pure_callback.
- id: traced-mask
  summary: The code indexes with a traced mask, so the result has no fixed shape
  messages: ["NonConcreteBooleanIndexError: "]
  shows_frames: true
  is_of_the_code: true
  remedy: Use jnp.where(mask, x, 0), or jnp.nonzero with its size argument.
- id: leaked-tracer
  summary: A traced value was kept outside the function that JAX transformed
  messages: ["UnexpectedTracerError: "]
  shows_frames: true
  is_of_the_code: true
  remedy: Return the value in place of storing it. JAX_CHECK_TRACER_LEAKS=true raises the error where the value leaks.
- id: reused-key
  summary: A random key was used twice
  messages: ["KeyReuseError: "]
  shows_frames: true
  is_of_the_code: true
  remedy: Split the key with jax.random.split before each use.

# jaxlib's errors for an array that a computation has taken over.
- id: donated-array
  summary: The code uses an array after it has donated or deleted that array
  messages: ["Array has been deleted", "deleted or donated", "Donation requested for invalid buffer"]
  shows_frames: true
  is_of_the_code: true
  remedy: Use the result of the call in place of the argument that donate_argnums names, or donate a copy.

# The two ways to mistake one kind of array for the other.
- id: numpy-array
  summary: The code uses a NumPy array as if it were an array of JAX
  raised_with: ["'numpy.ndarray' object has no attribute '(at|block_until_ready|devices|sharding|addressable_\\w+|device_buffers?)'"]
  shows_frames: true
  is_of_the_code: true
  remedy: Convert the value with jnp.asarray first. NumPy's functions, jax.device_get and some loaders of checkpoints return NumPy arrays.
- id: immutable-array
  summary: The code assigns to a part of a JAX array, and such an array cannot be changed
  raised_with: ['JAX arrays are immutable']
  shows_frames: true
  is_of_the_code: true
  remedy: Write `x = x.at[index].set(value)`. Outside jit, `np.array(x)` gives a copy that can be changed.

# JAX's checks of a call that a setting or the number of devices can break. Each has many wordings.
- id: mixed-widths
  summary: JAX's 64-bit types are on, and an operation got both 32-bit and 64-bit values
  raised_with:
    - 'dtypes do not match|same (dtypes?|type)|dtypes must be equal|identical types|must have equal types'
    - '\b(float|int)32\b.*\b\1(?:64)\b|\b(float|int)64\b.*\b\2(?:32)\b|\bcomplex64\b.*\bcomplex128\b|\bcomplex128\b.*\bcomplex64\b'
  refuted_by: packages/(tensorflow|torch)/  # they have errors in much the same words
  settings: [JAX_ENABLE_X64]
  shows_frames: true
  is_of_the_code: true
  remedy: >-
    Give both values one type, as with `.astype(other.dtype)`. If you want 64 bits, switch them on before any array is made.
    If you do not, switch jax_enable_x64 off; the import of a library may have switched it on.
  links: [https://docs.jax.dev/en/latest/default_dtypes.html]
- id: needs-64-bits
  summary: A value needs 64 bits, and JAX computes in 32 bits
  raised_with:
    - '64-bit types when `jax_enable_x64` is disabled|^OverflowError: .*(to a jitted computation|too large to convert to int32)'
  settings: [JAX_ENABLE_X64]
  shows_frames: true
  remedy: Set JAX_ENABLE_X64=true, or make the value smaller. A large number that is not a count can be passed as a float.
  links: [https://docs.jax.dev/en/latest/default_dtypes.html]
- id: indivisible-size
  summary: An array is spread over several devices, and its size is no multiple of their number
  raised_with:
    - '(?i)sharding|shard_map'
    - 'should be divisible by|is partitioned \d+ times|not evenly divisible by the'
  settings: [CUDA_VISIBLE_DEVICES, JAX_NUM_CPU_DEVICES]
  shows_frames: true
  remedy: >-
    Make that size, which is often the batch, a multiple of the number of devices, or do not shard that axis. If the program
    takes every device that it sees, give it fewer, as with CUDA_VISIBLE_DEVICES=0.
- id: arrays-on-other-devices
  summary: One call got arrays that are on different devices
  raised_with: ['Received incompatible devices for']
  shows_frames: true
  is_of_the_code: true
  remedy: >-
    Place the arrays that the message names on the same devices, with jax.device_put. An array that was restored from a
    checkpoint, or made before the mesh was set, is often on other devices than the rest.
- id: devices-reshaped
  summary: The code arranges JAX's devices in a fixed shape, and this process has another number of them
  raised_with: ['cannot reshape array of size \d+ into shape', '\bdevices\b.*reshape|reshape.*\bdevices\b']
  refuted_by: packages/orbax/
  settings: [CUDA_VISIBLE_DEVICES, JAX_NUM_CPU_DEVICES]
  shows_frames: true
  remedy: Give the job as many devices as that shape has, or make the shape from jax.device_count(). The size in the message is the number that JAX saw.
- id: other-processes-array
  summary: The job has several processes, and the code treats an array as if one process had all of it
  raised_with: ['spans non-addressable|Cannot serialize host local|not fully addressable|must be (a )?fully addressable']
  shows_frames: true
  is_of_the_code: true
  remedy: >-
    Pass such an array to a jitted function as an argument, and read it with multihost_utils.process_allgather. Make it with
    jax.make_array_from_process_local_data. Code that was written for one host can run as one process with all its cards.
  links: [https://github.com/jax-ml/jax/issues/22218]
- id: transfer-guard
  summary: JAX's transfer guard is on, and the code copies an array between the host and a device implicitly
  raised_with: ['(?i)disallowed (host|device)-to-(host|device) transfer']
  settings: [JAX_TRANSFER_GUARD, JAX_TRANSFER_GUARD_HOST_TO_DEVICE, JAX_TRANSFER_GUARD_DEVICE_TO_HOST, JAX_TRANSFER_GUARD_DEVICE_TO_DEVICE]
  shows_frames: true
  remedy: >-
    Copy the value with jax.device_put or jax.device_get, or put the line under `with jax.transfer_guard("allow")`. If you did
    not set the option jax_transfer_guard, a library or the program has set it.
  links: [https://github.com/danijar/dreamerv3/issues/176]
- id: typed-key
  summary: Code that knows only the old random keys, which are plain arrays, got a key from jax.random.key
  raised_with: ["Cannot interpret 'key<\\w+>' as a data type|does not accept dtypes? key<"]
  shows_frames: true
  is_of_the_code: true
  remedy: Pass jax.random.key_data(key), and get the key back with jax.random.wrap_key_data. Or make it with jax.random.PRNGKey.
  links: [https://github.com/google/orbax/issues/1105]
- id: array-as-a-default
  summary: Python 3.11 and later refuse an array as the default of a field of a dataclass
  raised_with: ["mutable default <class '(jax|numpy)"]
  shows_frames: true
  is_of_the_code: true
  remedy: Write the default as field(default_factory=...), or use Python 3.10.
  links: [https://github.com/jax-ml/jax/issues/14295]
- id: kernel-not-partitioned
  summary: The program runs a Pallas kernel on several devices, and XLA cannot split such a kernel by itself
  raised_with: [kernels cannot be automatically partitioned]
  shows_frames: true
  remedy: Call the kernel under shard_map, choose the library's plain implementation, or use one device.
- id: not-picklable
  summary: One of JAX's objects was to be pickled, as for a worker process, and pickle cannot save it
  raised_with: ["cannot pickle 'jax|Can't pickle <.* not the same object as jax"]
  shows_frames: true
  remedy: Pass the id of a device, and make functions in the worker. cloudpickle can save more of JAX's functions than pickle can.
- id: flags-not-parsed
  summary: A library reads its settings from Abseil's flags, and the program has not parsed those
  raised_with: ['Trying to access flag \S+ before flags were parsed']
  shows_frames: true
  remedy: Call absl.flags.FLAGS(sys.argv[:1]) at the start of the program, or start it with absl.app.run.
- id: protobuf-mismatch
  summary: A package has code that was generated for another release of protobuf than the installed one
  raised_with: ['incompatible Protobuf Gencode/Runtime|mismatched Protobuf Gencode/Runtime|Descriptors can ?not (not )?be created directly']
  shows_frames: true
  remedy: Install a protobuf that is at least as new as the gencode in the message. If the message is about descriptors, upgrade that package.
- id: invalid-number
  summary: JAX was told to stop at the first NaN or infinity, and this operation made one
  raised_with: ['^FloatingPointError: invalid value \((nan|inf)\) encountered in']
  shows_frames: true
  is_of_the_code: true
  causes: [outside-the-domain, singular-derivative, too-few-bits]
  links: [https://docs.jax.dev/en/latest/debugging/flags.html]

# What one job has saved and another job loads. The words are those of Orbax, TensorStore and jax.export.
- id: checkpoint-of-other-devices
  summary: The checkpoint was saved on other devices than this process has, and Orbax restores to the saved devices by default
  messages: [was not found in jax.local_devices(), devices used to save the checkpoint]
  raised_with: ['sharding passed to deserialization should be specified|Topology mismatch|_deserialize_sharding']
  settings: [JAX_PLATFORMS, CUDA_VISIBLE_DEVICES]
  remedy: >-
    Say where each array should go. Restore into a target whose arrays have this process's shardings, as
    ocp.checkpoint_utils.construct_restore_args(target) describes them, or give each array RestoreArgs(restore_type=np.ndarray).
    If this job should have had the same devices, find out why it does not.
  links: [https://github.com/google/orbax/issues/2473, https://github.com/google/orbax/issues/648]
- id: checkpoint-not-written
  summary: The file system refused a write of the checkpoint
  raised_with: ['Error writing .*(OCDBT database|local file)|Failed to (acquire lock on file|rename fd)']
  remedy: >-
    The end of the message has the system's reason. Check the free space, the quota and the rights of that folder, and that no other
    job writes there. On a file system with no locks, as some clusters have, upgrade tensorstore or save on a local disk.
  links: [https://github.com/google/tensorstore/issues/183]
- id: checkpoint-incomplete
  summary: A file of the checkpoint is missing or cut short
  raised_with: ['Error reading .*(OCDBT database|local file)|Requested byte range .* is not valid for value of size']
  remedy: Download or copy the whole checkpoint again, into an empty folder. If a job was killed while it saved, take the step before.
  links: [https://github.com/Physical-Intelligence/openpi/issues/598]
- id: checkpoint-not-found
  summary: The folder does not hold the checkpoint that Orbax expects
  raised_with:
    - 'No structure could be identified for the checkpoint|Checkpoint structure file does not exist|NOT_FOUND: Error opening "\w+" driver'
  causes: [checkpoint-of-another-release, wrong-checkpoint-folder, checkpoint-incomplete]
- id: checkpoint-path
  summary: Orbax needs an absolute path
  raised_with: [Checkpoint path should be absolute]
  shows_frames: true
  remedy: Pass the folder through os.path.abspath, or give the program an absolute path in its options.
- id: old-tensorstore
  summary: Orbax has given TensorStore an option that the installed TensorStore lacks
  raised_with: ['Object includes extra members: "']
  remedy: Upgrade tensorstore.
- id: exported-for-another-platform
  summary: The function was exported for another kind of device than this process computes on
  messages: [is not among the platforms required by the module]
  raised_with: ['was exported for platforms .* but it is used on']
  settings: [JAX_PLATFORMS]
  remedy: Export it for each platform that will run it, as with platforms=("cpu", "cuda"). If this job should have had that device, find out why it does not.
- id: exported-by-a-later-release
  summary: The compiled module comes from a later JAX than the TensorFlow, the plugin or the TPU runtime that must run it
  messages: [supports up to serialization version, "XlaCallModuleOp with version * is not supported", unknown vhlo type code, unknown vhlo attribute code]
  remedy: Upgrade the package that runs the module, or export it with an earlier JAX.
  links: [https://github.com/google/flax/issues/5054]

# What pip, uv and conda say when they cannot install a part of JAX.
- id: jaxlib-with-a-suffix
  summary: The requirements name a jaxlib with a suffix such as +cuda12, and the package index has never had such a build
  messages: ["distribution found for jaxlib==*+cuda", "satisfies the requirement jaxlib==*+cuda", "no version of jaxlib==*+cuda"]
  replaces: [no-wheel-of-jaxlib]
  remedy: >-
    From jax 0.4.25 on, install jax[cuda12], which needs no such build. For an earlier release, add the option -f with the
    page of CUDA builds that JAX's installation guide gives.
  links: [&installing https://docs.jax.dev/en/latest/installation.html]
- id: no-wheel-of-the-plugin
  summary: JAX's CUDA plugin has no wheel for this system or this Python. It exists only for Linux
  messages: ["distribution found for jax-cuda", "jax-cuda* has no wheels with a matching", "jax-cuda* a source distribution or wheel for the current platform"]
  remedy: On macOS and Windows, install plain jax, or use WSL. In a project, give jax[cuda12] the marker sys_platform == "linux".
  links: [*installing]
- id: no-wheel-of-jaxlib
  summary: That release of jaxlib has no wheel for this Python or this system, or the package index has deleted it
  messages:
    - "distribution found for jaxlib"
    - "no version of jaxlib=="
    - "jaxlib* has no wheels with a matching"
    - "jaxlib* a source distribution or wheel for the current platform"
  remedy: >-
    Use a Python of that release's time, or a release that the installer lists. The last jaxlib for a Mac with an Intel CPU is
    0.4.38. JAX's installation guide gives an archive that has the deleted releases.
  links: [*installing]
- id: unknown-extra
  summary: The installer has ignored an extra that this release of JAX lacks, so CUDA's packages are not installed
  messages: ["jax*does not provide the extra '*cuda", "jax*does not have an extra named `*cuda"]
  is_at_start: true
  remedy: >-
    If the installer went back through many releases, no later one has a CUDA plugin for this system, which must be Linux.
    Otherwise upgrade pip, and write jax[cuda12], or jax[cuda13] from jax 0.7.2 on.
  links: [*installing]
- id: conda-sees-no-driver
  summary: conda refuses a CUDA build, because it finds no NVIDIA driver on this machine, or one that is too old
  messages: ["nothing provides __cuda", "__cuda*which is missing on the system"]
  remedy: On a login node or in an image's build, put CONDA_OVERRIDE_CUDA=12 before the command, with the CUDA that the GPU node's nvidia-smi shows.
