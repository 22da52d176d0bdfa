"""Which environment variables a policy may set, and the types of those that JAX does not list."""

from conda_xla_env.flags import Spec
from conda_xla_env.flags.values import SWITCH

PREFIXES = (
    *("XLA_", "JAX_", "JAX2TF_", "PJRT_", "TF_", "TRITON_", "DALI_", "LIBTPU_", "TPU_"),
    *("CUDA_", "CUBLAS_", "CUBLASLT_", "CUDNN_", "CUFFT_", "CUSOLVER_", "CUSPARSE_"),
    *("NCCL_", "NVTE_", "NVSHMEM_", "NVIDIA_TF32_", "MEGASCALE_", "GLOO_"),
    *("HIP_", "ROCR_", "ROCM_", "RCCL_", "HSA_", "MIOPEN_"),
    *("OMP_", "MKL_", "OPENBLAS_", "KMP_", "ONEDNN_", "DNNL_"),
    *("FI_", "UCX_", "FLAX_"),
)
WHOLE_NAMES = ("GPU_MAX_HW_QUEUES", "KERAS_BACKEND", "NPROC")
GC_GUARD = "JAX_ARRAY_GARBAGE_COLLECTION_GUARD"
GC_GUARD_SPEC = Spec("enum", ("allow", "log", "fatal"))

# Read by the GPU plugins, and so not in the catalog of JAX's own.
PLUGIN_VARIABLES = ("JAX_SKIP_CUDA_CONSTRAINTS_CHECK",)
XLA_VARIABLES = (
    *("XLA_FLAGS", "XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"),
    *("XLA_PYTHON_CLIENT_PREALLOCATE", "XLA_PYTHON_CLIENT_ALLOCATOR"),
    "XLA_PYTHON_CLIENT_COLLECTIVE_MEM_SIZE_MB",
)

_TERRAFORMS = ("TF_VAR_", "TF_CLI_", "TF_CLOUD_", "TF_LOG", "TF_PLUGIN_", "TF_TOKEN_")
_DIGITS = Spec("bool", traits=("digits",))
_SPECS: dict[str, Spec] = {
    GC_GUARD: GC_GUARD_SPEC,
    **dict.fromkeys(PLUGIN_VARIABLES, Spec("string")),
    "XLA_PYTHON_CLIENT_PREALLOCATE": SWITCH,  # FALSE, no and off all mean on to jaxlib
    "XLA_CLIENT_MEM_FRACTION": Spec("float"),
    "XLA_PYTHON_CLIENT_MEM_FRACTION": Spec("float"),
    "XLA_PYTHON_CLIENT_COLLECTIVE_MEM_SIZE_MB": Spec("int64"),
    "TF_FORCE_UNIFIED_MEMORY": SWITCH,
    "TF_FORCE_GPU_ALLOW_GROWTH": SWITCH,
    "TF_DETERMINISTIC_OPS": _DIGITS,
    "TF_CUDNN_DETERMINISTIC": _DIGITS,
    "CUDA_LAUNCH_BLOCKING": _DIGITS,
    "CUDA_CACHE_DISABLE": _DIGITS,
    "NVIDIA_TF32_OVERRIDE": _DIGITS,
    "NCCL_IB_DISABLE": _DIGITS,
    "NCCL_P2P_DISABLE": _DIGITS,
    "NCCL_SHM_DISABLE": _DIGITS,
    "NVTE_FUSED_ATTN": _DIGITS,
    "NVTE_ALLOW_NONDETERMINISTIC_ALGO": _DIGITS,
}


def is_allowed(name: str) -> bool:
    return (
        (name.startswith(PREFIXES) or name in WHOLE_NAMES)
        and name.isascii()
        and name.isidentifier()
    )


def is_setting(name: str) -> bool:
    """Whether a variable that is found in a shell belongs to the stack. Terraform also uses TF_."""
    return is_allowed(name) and not name.startswith(_TERRAFORMS)


def spec_of(name: str) -> Spec | None:
    return _SPECS.get(name)
