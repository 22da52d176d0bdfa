# What `explain` answers to a fault that has no error message. Each list has its most useful entry first.
#
#   phrases   what a user may type, in lower case and without the words of `filler`. The words of
#             `devices` are ignored too, unless the phrase has them. In a sentence, the first symptom wins.
#   commands  `run` follows `conda xla`. The environment's option is put after its first word. `gpu_only` is as for a setting.
#   suspects  settings that cause the symptom. One is listed only if its value in effect matches
#             `is`, a regular expression for the value in lower case.
#   settings  settings that may help. One is left out if the installed release lacks or ignores it, or
#             if `when` does not hold, which has conditions as in a policy's rule. With `gpu_only`, it
#             comes last in an environment that has no CUDA build. `value` is the one to try. It is not
#             offered if the value in effect matches `enough`, a regular expression. `beside` is a
#             second setting that the command needs. With `is_tried`, `doctor --fix` tries it on a program
#             that has the symptom, so it must not hide a fault, as a change of precision could.
#   issues    ids of known issues. One is left out if its `exposed` rules out the installed release, or needs a package that is absent.
filler: [
  a, after, all, an, are, code, get, gets, getting, i, is, it, its, jax, keeps, model, my, of, "on", program,
  run, running, runs, so, the, too, training, very, why, with, in, loss,
]
devices: [cpu, gpu]
symptoms:
  - id: slow
    summary: The program is slow
    phrases: [
      slow, slower, slowly, slowness, slowdown, slow down, sluggish, performance, perf, speed, speed up, speedup,
      faster, performance regression, bad performance, poor performance, takes long, takes forever,
      slow compile, slow compilation, compiles slowly, compile time, slow start, slow startup,
      recompile, recompiles, recompiling, recompilation, retracing,
      cache empty, cache stays empty, cache not used, cache not working,
    ]
    commands:
      - run: doctor program-compiles -- python train.py
        shows: It names each function that is compiled again and again, each long loop outside jit, each setting that comes too late, and why a compilation cache stays empty.
      - run: tune -- python train.py
        shows: It times your program under other settings, and confirms those that make it faster.
      - run: doctor --fix program-run -- python train.py
        shows: >-
          If an upgrade has made it slow, first make your program assert a limit on the time of its steps. The doctor then
          searches for the release with which that limit broke, in copies of the environment.
      - run: doctor backend
        shows: It says whether JAX has silently fallen back to the CPU.
      - run: doctor program-determinism -- python train.py
        shows: It finds the indexed updates that become serial loops on a GPU when the settings ask for determinism.
    suspects:
      - {name: JAX_DISABLE_JIT, is: &on "true|1|on|yes|t|y", why: Each operation is compiled and run by itself.}
      - {name: JAX_DEBUG_NANS, is: *on, why: JAX waits for each result and searches it for NaNs.}
      - {name: JAX_DEBUG_INFS, is: *on, why: JAX waits for each result and searches it for infinities.}
      - {name: JAX_DISABLE_MOST_OPTIMIZATIONS, is: *on, why: XLA leaves the compiled code unoptimised.}
      - {name: xla_backend_optimization_level, is: "0", why: LLVM leaves the compiled code unoptimised.}
      - {name: CUDA_LAUNCH_BLOCKING, is: "1", why: The host waits for each GPU kernel.}
      - {name: XLA_PYTHON_CLIENT_ALLOCATOR, is: platform, why: Each array asks the GPU's driver for its memory.}
      - {name: xla_gpu_deterministic_ops, is: "true", why: "On a GPU, scatters and some reductions are slower, and kernels are not chosen by their speed."}
      - {name: xla_gpu_autotune_level, is: "0", why: "On a GPU, kernels are not chosen by their speed."}
      - {name: JAX_ENABLE_X64, is: *on, why: "Arrays have 64 bits by default, and most GPUs compute far more slowly with those."}
      - {name: JAX_DEFAULT_MATMUL_PRECISION, is: highest|float32, why: "On a GPU, float32 products do without TF32."}
    settings:
      - name: xla_cpu_use_thunk_runtime
        value: "false"
        when: {jaxlib: ">=0.4.36,<0.7"}
        is_tried: true
        why: On the CPU, the older runtime can be several times as fast for a loop of many small steps, as in an ODE solver.
        link: &small-steps https://github.com/patrick-kidger/diffrax/issues/606
      - name: xla_cpu_use_thunk_runtime
        value: "false"
        beside: xla_cpu_multi_thread_eigen=false
        when: {jaxlib: ">=0.4.32,<0.4.36"}
        is_tried: true
        why: >-
          On the CPU, the older runtime can be several times as fast for a loop of many small steps, as in an ODE solver.
          On this release it needs the second flag, or else some convolutions abort.
        link: *small-steps
      - name: xla_cpu_use_fusion_emitters
        value: "false"
        when: {jaxlib: ">=0.7"}
        is_tried: true
        why: On the CPU, the newer code generator makes some programs far slower than they were on jax 0.6.
        link: https://github.com/google-deepmind/mujoco/issues/2957
      - name: xla_cpu_experimental_ynn_fusion_type
        value: "-reduce"
        when: {jaxlib: ">=0.10.2"}
        is_tried: true
        why: On the CPU, a reduction that XLA hands to YNNPACK is not fused with its inputs, and can take twice as long.
        link: https://github.com/jax-ml/jax/issues/37465
      - name: JAX_COMPILATION_CACHE_DIR
        value: ~/.cache/jax
        enough: .+
        why: A later run then loads the compiled programs, and does not compile them again.
        link: https://docs.jax.dev/en/latest/persistent_compilation_cache.html
      - name: xla_gpu_enable_latency_hiding_scheduler
        value: "true"
        gpu_only: true
        why: On several GPUs, collectives then run while other kernels do.
        link: https://docs.jax.dev/en/latest/gpu_performance_tips.html
    issues: [slow-gpu-compiler]

  - id: reproducible
    summary: The results differ between runs or between machines
    phrases: [
      reproducible, reproducibility, reproduce, not reproducible, non reproducible, nonreproducible, irreproducible,
      unreproducible, repeatable, not repeatable, deterministic, determinism, not deterministic, nondeterministic,
      non deterministic, nondeterminism, non determinism, different results, results differ, results change, flaky,
      different values, different numbers, different output, different outputs, inconsistent, differs, differ, same seed,
      not identical, not same, results changed,
    ]
    commands:
      - run: doctor program-repeats -- python train.py
        shows: It runs your program twice, names the first call that differs, and says whether the cause is on the host or on the device.
      - run: doctor program-determinism program-results -- python train.py
        shows: They list your lines that add in a varying order on a GPU, and test that the GPU compiler keeps their results.
      - run: run --preset deterministic -- python train.py
        shows: It runs your program with the settings that make a GPU repeat its results on this release. `preset add deterministic` keeps them.
      - run: doctor determinism --preset deterministic
        shows: It tests that this machine repeats its results under those settings.
    settings:
      - name: xla_gpu_deterministic_ops
        why: It makes a GPU repeat its results. Set it through the preset, which also avoids the faults that come with it on some releases.
        link: https://openxla.org/xla/determinism
      - name: JAX_DEFAULT_MATMUL_PRECISION
        value: highest
        why: Newer GPUs otherwise compute float32 products in TF32, so their results differ from those of a CPU or an older GPU.
      - name: JAX_ENABLE_X64
        value: "true"
        why: A CPU and a GPU add in different orders, and no setting makes them equal. If the difference shrinks in 64 bits, it is only rounding.
      - name: JAX_THREEFRY_PARTITIONABLE
        value: "false"
        why: It changes the random numbers of a seed, and its default became true in JAX 0.5.0. Give it one value if you compare releases.
        link: https://docs.jax.dev/en/latest/changelog.html
    issues: [scatter-expander, batched-scatter, unequal-reductions, autotune-cache]

  - id: preallocation
    summary: The program takes most of the GPU's memory, however little it computes
    phrases: [
      preallocation, preallocates, takes gpu memory, uses gpu memory, whole gpu memory, entire gpu memory, most gpu memory,
      share gpu, sharing gpu,
    ]
    commands:
      - run: run --preset shared-gpu -- python train.py
        shows: >-
          JAX then takes memory only as it needs it. By default it takes 75% of each card at its start, so nvidia-smi shows
          that pool, and not what your program needs.
      - run: doctor program-memory -- python train.py
        shows: It says how much GPU memory your program really needs at least. It needs no card.
    suspects:
      - {name: XLA_CLIENT_MEM_FRACTION, is: &large '0?\.[89]\d*|1(\.0*)?', why: JAX's pool is larger than the usual 75% of the card.}
      - {name: XLA_PYTHON_CLIENT_MEM_FRACTION, is: *large, why: JAX's pool is larger than the usual 75% of the card.}
    settings:
      - name: XLA_CLIENT_MEM_FRACTION
        value: "0.4"
        why: It makes the pool smaller, so that two programs fit on one card.
        link: &allocation https://docs.jax.dev/en/latest/gpu_memory_allocation.html

  - id: memory
    summary: The program runs out of memory
    phrases: [
      memory, oom, out memory, outofmemory, memory leak, leak, leaks, leaking, leaks memory, memory usage,
      memory grows, much memory, not enough memory, resource exhausted, vram, killed,
    ]
    commands:
      - run: doctor program-memory -- python train.py
        shows: It says how much GPU memory your program needs at least, and names the largest buffers by your line. It needs no card.
        gpu_only: true
      - run: doctor memory
        gpu_only: true
        shows: It says whether other processes hold the GPU memory that JAX takes at its start.
      - run: cycles -- python train.py
        shows: It finds your lines whose arrays stay alive in reference cycles.
      - run: doctor program-compiles -- python train.py
        shows: >-
          It finds the functions that are compiled again and again, which fills the host's memory. It also names a memory
          setting that your program makes after JAX has started, which then has no effect.
      - run: doctor --fix program-run -- python train.py
        shows: >-
          If an upgrade has made it need more memory, first make your program assert a limit on its peak. The doctor then searches
          for the release with which that limit broke, in copies of the environment.
    suspects:
      - {name: XLA_CLIENT_MEM_FRACTION, is: &small '0?\.[0-6]\d*', why: JAX's pool is smaller than the usual 75% of the card.}
      - {name: XLA_PYTHON_CLIENT_MEM_FRACTION, is: *small, why: JAX's pool is smaller than the usual 75% of the card.}
      - {name: XLA_CLIENT_MEM_FRACTION, is: &whole '0?\.9[7-9]\d*|1(\.0*)?', why: &no-room "JAX's pool leaves no room for CUDA itself and its libraries. Lower the fraction to 0.9."}
      - {name: XLA_PYTHON_CLIENT_MEM_FRACTION, is: *whole, why: *no-room}
      - {name: JAX_ENABLE_X64, is: *on, why: "Arrays have 64 bits by default, and so take twice the memory."}
    settings:
      - name: XLA_CLIENT_MEM_FRACTION
        value: "0.95"
        enough: '0?\.9[5-9]\d*|[1-9].*'
        why: JAX then takes more of the card than it does by default. If a CUDA library is what fails, lower the fraction instead.
        link: *allocation
      - name: XLA_PYTHON_CLIENT_PREALLOCATE
        value: "false"
        why: >-
          By default JAX takes 75% of the card at its start, and nvidia-smi shows that pool. With this value it takes memory only
          as it needs it, which helps when it shares the card with another process or library.
        link: *allocation
    issues: [unified-memory-unused, memory-fraction]

  - id: hang
    summary: The program hangs
    phrases: [
      hang, hangs, hanging, hung, deadlock, deadlocks, deadlocked, stuck, freeze, freezes, frozen, stall, stalls,
      stalled, never ends, never finishes, no progress,
    ]
    commands:
      - run: doctor --fix program-run --timeout 60 -- python train.py
        shows: >-
          It runs your program on the CPU, and then on its real devices. If it is stuck after 60 s, the report gives your line
          and what it waits for, and unless that shows the cause, other releases and settings are tried.
      - run: run -- timeout -s ABRT 60 python -X faulthandler train.py
        shows: It runs your program on its real devices, ends it after 60 s, and prints the line at which each of its threads waits.
      - run: run --set jax_log_compiles=true -- python train.py
        shows: It logs the start and the end of each compilation, so a long compilation does not look like a hang.
      - run: doctor collectives
        shows: It tests that the devices of this host can exchange data. For a job on several hosts, start the doctor on each rank with --distributed, which also compares their settings.
      - run: bisect --timeout 60 -- python train.py
        shows: It finds the settings under which your program does not end within 60 s.
    settings:
      - name: NCCL_DEBUG
        value: INFO
        gpu_only: true
        why: On several GPUs, NCCL then logs the transports that it chose, and where it waits.
      - name: NCCL_P2P_DISABLE
        value: "1"
        gpu_only: true
        is_tried: true
        why: If the hang ends with it, direct copies between the GPUs are the cause. It is slower, so use it as a test.
      - name: NCCL_SOCKET_IFNAME
        gpu_only: true
        why: On several hosts, NCCL may choose a network interface on which the hosts cannot reach each other.
      - name: xla_cpu_experimental_ynn_fusion_type
        value: "-reduce"
        when: {jaxlib: ">=0.10.2,<0.11.1"}
        is_tried: true
        why: On an x86 CPU, these releases can hang in a reduction of an array with seven or more axes, unless XLA computes reductions without YNNPACK.
        link: https://github.com/jax-ml/jax/issues/39257
      - name: xla_cpu_multi_thread_eigen
        value: "false"
        is_tried: true
        why: On the CPU, XLA's pool of threads can deadlock. If the hang ends with this setting, that is the cause.
        link: https://github.com/PyAutoLabs/PyAutoFit/issues/1528
    issues: [slow-gpu-compiler, jax-in-a-callback, fork, collectives-in-graphs, sharded-autotuning]

  - id: nan
    summary: The results hold NaNs or infinities
    phrases: [
      nan, nans, not number, inf, infs, infinity, nan gradient, nan gradients, gradient nan, gradients nan,
      diverge, diverges, diverging, divergence,
    ]
    commands:
      - run: run --set jax_debug_nans=true -- python train.py
        shows: It stops at the first operation that makes a NaN, and shows your line.
      - run: run --preset full-float32 -- python train.py
        shows: If the NaNs go away, the cause is TF32, which newer GPUs use for float32 products.
      - run: run --set jax_enable_x64=true -- python train.py
        shows: If the NaNs go away, the cause is the range or the rounding of float32. Arrays with a type of their own keep that type.
      - run: doctor --fix program-run -- python train.py
        shows: >-
          If the NaNs came with an upgrade, first make your program assert that its results are finite. The doctor then searches for
          the release with which they came, in copies of the environment.
      - run: doctor precision linalg
        shows: They test that products, NaNs and decompositions are right on this machine, under your settings.
    suspects:
      - {name: xla_cpu_enable_fast_math, is: "true", why: The CPU's compiler may break the rules for NaNs and infinities.}
      - {name: JAX_DEFAULT_MATMUL_PRECISION, is: "bfloat16|bf16.*|f16.*|fastest", why: Matrix products round their inputs to 16 bits.}
    settings:
      - name: JAX_DEBUG_INFS
        value: "true"
        why: A NaN often comes from an infinity, and JAX then stops at the first infinity. It is slow.
        link: https://docs.jax.dev/en/latest/debugging/flags.html
      - name: JAX_DEFAULT_MATMUL_PRECISION
        value: highest
        gpu_only: true
        why: Matrix products then keep the whole precision of float32.
    issues: [tf32, fast-math-nans, alphafold3-volta]

  - id: wrong
    summary: The program computes wrong results
    phrases: [wrong, wrong result, wrong results, incorrect, incorrect results, miscompile, miscompiles, miscompilation, garbage]
    commands:
      - run: doctor -- python train.py
        shows: It tests that the GPU compiler keeps the results of your program, and lists the known issues of this release. It needs no card.
      - run: doctor
        shows: It compares indexed updates, functions, sums, products, convolutions and decompositions with NumPy on this machine, under your settings.
      - run: run --set jax_disable_jit=true -- python train.py
        shows: If the results are then right, the cause is the compiler, or a side effect in a jitted function.
      - run: doctor --fix program-run -- python train.py
        shows: >-
          First make your program assert the right result. The doctor then searches for a release or an earlier default under which
          the assertion holds, in copies of the environment.
    suspects:
      - {name: xla_cpu_enable_fast_math, is: "true", why: The CPU's compiler may break the rules for NaNs and infinities.}
    settings:
      - name: xla_cpu_experimental_ynn_fusion_type
        value: "-reduce"
        when: {jaxlib: "==0.10.2"}
        is_tried: true
        why: On the CPU, this release gives wrong rows for some sums over a vmapped product, unless XLA computes reductions without YNNPACK.
        link: https://github.com/jax-ml/jax/issues/39103
      - name: JAX_DEFAULT_MATMUL_PRECISION
        value: highest
        gpu_only: true
        why: Newer GPUs otherwise compute float32 products in TF32, which keeps about three decimal digits.
      - name: JAX_ENABLE_X64
        value: "true"
        is_tried: true
        why: JAX otherwise computes in 32 bits, where NumPy uses 64. Results then keep about 7 digits, and large integers overflow with no error.
      - name: JAX_THREEFRY_PARTITIONABLE
        value: "false"
        when: {jax: ">=0.5.0"}
        why: jax 0.5.0 changed the random numbers of every seed, and this value gives the earlier numbers.
        link: https://docs.jax.dev/en/latest/changelog.html
    issues: [scatter-expander, batched-scatter, tf32, constant-nan, alphafold3-volta]

  - id: threads
    summary: The program uses more threads or cores than it should
    phrases: [
      threads, many threads, thread count, many cores, cores, cpus, cpu usage, single thread, single threaded, one thread,
      single core, one core, multithreading, oversubscription,
    ]
    commands:
      - run: run -- taskset -c 0 python train.py
        shows: It keeps your program on one core. XLA sizes its pools of threads from the cores that the process may use.
    settings:
      - name: PJRT_NPROC
        value: "1"
        enough: .+
        why: It sets the size of XLA's pools. A few other threads remain, and they may use any core.
        link: https://github.com/jax-ml/jax/issues/24631
      - name: OMP_NUM_THREADS
        value: "1"
        enough: .+
        why: It limits the BLAS under NumPy and SciPy, which JAX uses for decompositions on the CPU. It does not limit XLA.

  - id: few-gpus
    summary: The program sees fewer GPUs than the machine has
    phrases: [
      only one gpu, only 1 gpu, one gpu only, only first gpu, only sees one gpu, only uses one gpu, one gpu per process,
      few gpus, missing gpus, fewer gpus, second gpu, but only one, gpus visible,
    ]
    commands:
      - run: doctor --require-gpu driver backend
        shows: It lists the cards that the driver shows, and the devices that JAX gets. Run it where the job runs.
    suspects:
      - {name: CUDA_VISIBLE_DEVICES, is: ".*", why: CUDA hides every card that this list lacks. A scheduler sets it to the cards that the job asked for.}
      - {name: JAX_CUDA_VISIBLE_DEVICES, is: '\d.*', why: JAX takes only the cards of this list.}
    settings: []
    issues: [one-card-for-each-task]

  - id: no-gpu
    summary: The program does not use the GPU
    phrases: [
      no gpu, no gpus, gpu not found, gpu not detected, gpu not detectable, gpu not used, gpu not recognized, gpu not visible, gpu not available,
      not using gpu, not use gpu, t use gpu, see gpu, find gpu, detect gpu, detecting gpu, recognize gpu, gpu idle,
      only cpu, cpu only, cpu instead, back to cpu, uses cpu, using cpu, cpudevice,
    ]
    commands:
      - run: doctor --require-gpu versions driver libraries backend
        shows: It says whether JAX lacks its CUDA plugin, the driver or a library, and gives the command for this environment. Run it where the job runs.
    suspects:
      - {name: JAX_PLATFORMS, is: "cpu.*", why: JAX takes the first platform of this list.}
      - {name: JAX_PLATFORM_NAME, is: cpu, why: JAX takes this platform.}
      - {name: CUDA_VISIBLE_DEVICES, is: '(?!\s*\+?(\d|gpu-|mig-)).*', why: This value hides every GPU.}
    settings: []

  - id: crash
    summary: The program dies with no Python exception
    phrases: [
      crash, crashes, crashing, crashed, segfault, segfaults, segmentation fault, core dumped, abort, aborts, aborted, dies,
      died, kernel dies,
    ]
    commands:
      - run: doctor --fix program-run -- python train.py
        shows: It runs your program on the CPU and then on its real devices, and shows the signal and the frames of a crash. It then tries other releases in copies of the environment.
      - run: doctor --fix program-gpu-compile -- python train.py
        shows: It compiles your program for a GPU, and needs no card. If the compiler fails, it tries other settings and releases.
      - run: doctor
        shows: It tests that JAX's packages and CUDA's libraries fit together, and that JAX computes on this machine.
      - run: bisect -- python train.py
        shows: It finds the settings under which your program fails.
    settings:
      - name: xla_cpu_experimental_ynn_fusion_type
        value: "-reduce"
        when: {jaxlib: ">=0.10.2,<0.11.1"}
        is_tried: true
        why: On an x86 CPU, these releases can crash in a reduction of an array with seven or more axes, unless XLA computes reductions without YNNPACK.
        link: https://github.com/jax-ml/jax/issues/39257
      - name: JAX_ENABLE_COMPILATION_CACHE
        value: "false"
        is_tried: true
        why: If the crash ends with it, an entry of the cache is damaged or comes from another kind of machine.
      - name: OMP_NUM_THREADS
        value: "1"
        is_tried: true
        why: If the crash ends with it, the BLAS under JAX's decompositions runs too many threads, as it can on a machine with many cores.
        link: https://github.com/jax-ml/jax/issues/39292
      - name: xla_gpu_enable_command_buffer
        value: ""
        gpu_only: true
        is_tried: true
        why: If the crash ends with it, XLA's graphs of GPU kernels are the cause. Without them, short kernels take longer.
        link: https://github.com/ROCm/TheRock/issues/7697
      - name: xla_gpu_enable_triton_gemm
        value: "false"
        gpu_only: true
        is_tried: true
        why: If the crash ends with it, XLA's own kernels for matrix products fail on this card.
        link: https://github.com/jax-ml/jax/issues/37955
    issues: [equinox-crash, forked-worker, native-clash]

  - id: cluster
    summary: The processes of a job do not work together
    phrases: [cluster, slurm, srun, mpirun, multi node, multinode, multi host, multihost, several nodes, multiple nodes]
    commands:
      - run: doctor --distributed
        shows: Start it on every rank, as with srun. It says which ranks are missing or cannot be reached, compares their settings and cards, and runs a collective.
    settings:
      - name: NCCL_DEBUG
        value: INFO
        gpu_only: true
        why: NCCL then logs the interfaces and the transports that it chose.
    issues: [local-rank-as-index, one-card-for-each-task, rank-missing, proxy, wrong-network]
