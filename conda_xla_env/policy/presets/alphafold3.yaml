summary: AlphaFold 3's settings, with its workaround for compute capability 7.x
rules:
  - reason: Triton matrix products make the model compile much more slowly
    source: &performance https://github.com/google-deepmind/alphafold3/blob/main/docs/performance.md
    xla_flags: {xla_gpu_enable_triton_gemm: false}
  - reason: Large inputs need nearly all of the card's memory, in one piece
    source: *performance
    env:
      XLA_PYTHON_CLIENT_PREALLOCATE: true
      XLA_CLIENT_MEM_FRACTION: 0.95
  - when: {compute_capability: "7.*"}
    reason: On these cards this pass yields clashing structures, and Triton is not used
    source: https://github.com/google-deepmind/alphafold3/issues/59
    xla_flags:
      xla_disable_hlo_passes: custom-kernel-fusion-rewriter
      xla_gpu_enable_triton_gemm: null
