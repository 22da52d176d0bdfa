XLA_FLAGS: |
  --xla_dump_hlo_as_text
  --xla_gpu_enable_command_buffer=+WHILE --xla_dump_to='/a b'
ENV: {omp_num_threads: 4}
