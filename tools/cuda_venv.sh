#!/usr/bin/env bash
# cuda_venv.sh PREFIX RELEASE [UV_ARGUMENT...]: the least that XLA's GPU compiler needs, about 1 GB.
set -euo pipefail

prefix=$1 release=$2
shift 2
nvcc=nvidia-cuda-nvcc-cu12
if [[ $release == 0.4.35 ]]; then nvcc+='==12.6.85'; fi # it cannot be imported beside a later one
uv venv --quiet --allow-existing -p "$(command -v python)" "$prefix"
uv pip install --quiet --compile-bytecode "$@" -p "$prefix" \
  {jax,jaxlib,jax-cuda12-plugin,jax-cuda12-pjrt}=="$release" "$nvcc"
