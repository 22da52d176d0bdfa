# The libraries that JAX's CUDA plugin uses, in the order in which JAX first needs them.
#
# title:       NVIDIA's name for the library.
# soname:      Its soname under each major release of CUDA.
# wheel:       Its name on PyPI under each major release of CUDA.
# conda:       The names that its conda package can have.
# module:      The plugin's module that opens it, if that is not the plugin's main library.
# version:     The function of the plugin's module _versions that opens it and asks for its version.
# version_needs_driver: Without a driver, that function can fail or crash although the library is sound.
# parts:       A pattern for its other files, which must all be of one release.
# opens_later: The parts that each of its files opens with dlopen, in order.
# needed_for:  What fails without it. If this is absent, JAX cannot use a GPU without it.
# is_indirect: The plugin does not open it in every release, so it counts only once it is loaded.
cudart:
  title: the CUDA runtime
  soname: {12: libcudart.so.12, 13: libcudart.so.13}
  wheel: {12: nvidia-cuda-runtime-cu12, 13: nvidia-cuda-runtime}
  conda: [cuda-cudart]
  version: cuda_runtime_get_version
cudnn:
  title: cuDNN
  soname: {12: libcudnn.so.9, 13: libcudnn.so.9}
  wheel: {12: nvidia-cudnn-cu12, 13: nvidia-cudnn-cu13}
  conda: [cudnn, libcudnn]
  version: cudnn_get_version
  parts: libcudnn_*.so.9
  opens_later:
    libcudnn.so.9: [libcudnn_graph.so.9, libcudnn_ops.so.9, libcudnn_cnn.so.9, libcudnn_adv.so.9]
    libcudnn_graph.so.9:
      - libcudnn_engines_precompiled.so.9
      - libcudnn_engines_runtime_compiled.so.9
      - libcudnn_heuristic.so.9
cufft:
  title: cuFFT
  soname: {12: libcufft.so.11, 13: libcufft.so.12}
  wheel: {12: nvidia-cufft-cu12, 13: nvidia-cufft}
  conda: [libcufft]
  version: cufft_get_version
cupti:
  title: CUPTI
  soname: {12: libcupti.so.12, 13: libcupti.so.13}
  wheel: {12: nvidia-cuda-cupti-cu12, 13: nvidia-cuda-cupti}
  conda: [cuda-cupti]
  version: cupti_get_version
  version_needs_driver: true
cublas:
  title: cuBLAS
  soname: {12: libcublas.so.12, 13: libcublas.so.13}
  wheel: {12: nvidia-cublas-cu12, 13: nvidia-cublas}
  conda: [libcublas]
  version: cublas_get_version
  parts: libcublasLt.so.{cuda}
cusparse:
  title: cuSPARSE
  soname: {12: libcusparse.so.12, 13: libcusparse.so.12}
  wheel: {12: nvidia-cusparse-cu12, 13: nvidia-cusparse}
  conda: [libcusparse]
  version: cusparse_get_version
cusolver:
  title: cuSOLVER
  soname: {12: libcusolver.so.11, 13: libcusolver.so.12}
  wheel: {12: nvidia-cusolver-cu12, 13: nvidia-cusolver}
  conda: [libcusolver]
  module: _solver
  version: cusolver_get_version
  needed_for: linear algebra on a GPU
nccl:
  title: NCCL
  soname: {12: libnccl.so.2, 13: libnccl.so.2}
  wheel: {12: nvidia-nccl-cu12, 13: nvidia-nccl-cu13}
  conda: [nccl]
  needed_for: programs that use several GPUs
nvjitlink:
  title: nvJitLink
  soname: {12: libnvJitLink.so.12, 13: libnvJitLink.so.13}
  wheel: {12: nvidia-nvjitlink-cu12, 13: nvidia-nvjitlink}
  conda: [libnvjitlink]
  is_indirect: true
nvrtc:
  title: NVRTC
  soname: {12: libnvrtc.so.12, 13: libnvrtc.so.13}
  wheel: {12: nvidia-cuda-nvrtc-cu12, 13: nvidia-cuda-nvrtc}
  conda: [cuda-nvrtc]
  is_indirect: true
nvshmem:
  title: NVSHMEM
  soname: {12: libnvshmem_host.so.3, 13: libnvshmem_host.so.3}
  wheel: {12: nvidia-nvshmem-cu12, 13: nvidia-nvshmem-cu13}
  conda: [libnvshmem3]
  is_indirect: true
