# The settings that make a process load or run a file. A project's file that sets one of them gets a
# warning. Each key is a regular expression for names. The list cannot be complete, and the names
# have not been tried against each library.
#
#   effect   what the process does with the value
#   only     a regular expression for the values that have this effect (default: any but the empty one)
PJRT_NAMES_AND_LIBRARY_PATHS|TPU_LIBRARY_PATH|TF_PLUGGABLE_DEVICE_LIBRARY_PATH: &library
  effect: load a library
CUDA_INJECTION(32|64)_PATH|OMP_TOOL_LIBRARIES|HSA_TOOLS_LIB|NVSHMEM_BOOTSTRAP_PLUGIN: *library
FI_PROVIDER_PATH|UCX_MODULE_DIR|CUDNN_(HOME|PATH)|DALI_PRELOAD_PLUGINS: *library
TRITON_(PLUGIN_DIRS|(PASS_)?PLUGIN_PATHS?|LIB(CUDA|HIP)_PATH): *library
(NCCL|RCCL)_[A-Z]+_PLUGIN:
  effect: load a library
  only: (?!none$).+
NCCL_CONF_FILE|UCX_CONFIG_DIR:
  effect: read more settings, which can name a library to load
TRITON_(CACHE_MANAGER|REMOTE_CACHE_BACKEND):
  effect: import a Python module
CUDA_(ROOT|HOME|PATH|DIR)|ROCM_(ROOT|HOME|PATH)|HIP_(CLANG_)?PATH|xla_gpu_cuda_data_dir: &tools
  effect: run a compiler from that path
TRITON_(PTXAS(_BLACKWELL)?|CUOBJDUMP|NVDISASM|HIP_LLD)_PATH: *tools
xla_gpu_(ptx|llvm_ir)_file|TRITON_OVERRIDE_DIR:
  effect: run GPU code from that path
CUDA_COREDUMP_FILE:
  effect: run a command
  only: \|.+
