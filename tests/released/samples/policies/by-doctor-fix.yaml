xla_flags: --xla_cpu_enable_fast_math=true --xla_cpu_fast_math_honor_nans=false
rules:
  - when: {jaxlib: "==0.10.2"}
    reason: "NaNs go unseen under fast math. Without this, `doctor precision` fails; see https://llvm.org/docs/LangRef.html#fast-math-flags"
    xla_flags: {xla_cpu_fast_math_honor_nans: true}
