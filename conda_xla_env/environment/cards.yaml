# The cards that --card names. All but `name` and `compute_capability` are fields of XLA's
# GpuDeviceInfoProto, with the figures that XLA itself records for the card.
v100:
  name: Tesla V100-SXM2-16GB
  compute_capability: "7.0"
  core_count: 80
  fpus_per_core: 64
  clock_rate_ghz: 1.53
  shared_memory_per_core: 98304
  shared_memory_per_block_optin: 98304
  l2_cache_size: 6291456
  memory_bandwidth: 898048000000
  device_memory_size: 16935682048
a100:
  name: NVIDIA A100-SXM4-80GB
  compute_capability: "8.0"
  core_count: 108
  fpus_per_core: 64
  clock_rate_ghz: 1.41
  shared_memory_per_core: 167936
  shared_memory_per_block_optin: 166912
  l2_cache_size: 41943040
  memory_bandwidth: 2039040000000
  device_memory_size: 85100068864
h100:
  name: NVIDIA H100 80GB HBM3
  compute_capability: "9.0"
  core_count: 132
  fpus_per_core: 128
  clock_rate_ghz: 1.98
  shared_memory_per_core: 233472
  shared_memory_per_block_optin: 232448
  l2_cache_size: 52428800
  memory_bandwidth: 3352320000000
  device_memory_size: 84942979072
b200:
  name: NVIDIA B200
  compute_capability: "10.0"
  core_count: 148
  fpus_per_core: 128
  clock_rate_ghz: 1.965
  shared_memory_per_core: 233472
  shared_memory_per_block_optin: 232448
  l2_cache_size: 132644864
  memory_bandwidth: 7672320000000
  device_memory_size: 191502876672
