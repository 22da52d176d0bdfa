#!/usr/bin/env bash
# A QA suite in the shape of DALI's TL1 conda suites: for each JAX release, in one shell, it
# activates, installs JAX, gates on the doctor, executes a notebook and deactivates.
#
#   qa/test.sh PREFIX RELEASE...
#
# PREFIX is a conda environment with Python and pip, which this changes. conda must be on PATH,
# with the plugin installed. On a machine with a card, set REQUIRE_GPU=1 and JAX_EXTRA='[cuda12]'.
# Reports go to REPORTS, or else to the current folder.
set -ex

qa_folder=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
qa_prefix=${1:?name a conda environment}
shift

eval "$(conda shell.bash hook)"
# The start-up hook plans afresh for the JAX that is installed after activation.
conda xla init -p "$qa_prefix" --startup-hook --preset dali --preset deterministic

for qa_release in "$@"; do
  conda activate "$qa_prefix"
  qa_library_path=${LD_LIBRARY_PATH:-}
  export LD_LIBRARY_PATH=$CONDA_PREFIX/lib${qa_library_path:+:$qa_library_path}
  python -m pip install --quiet "jax${JAX_EXTRA:-}==$qa_release" nbconvert ipykernel

  conda xla doctor ${REQUIRE_GPU:+--require-gpu} --junit "${REPORTS:-.}/doctor-$qa_release.xml"
  (
    jupyter nbconvert --execute --to notebook "$qa_folder/indexing.ipynb" \
      --output-dir "${REPORTS:-.}" --output "indexing-$qa_release"
  )

  if [[ -n $qa_library_path ]]; then LD_LIBRARY_PATH=$qa_library_path; else unset LD_LIBRARY_PATH; fi
  conda deactivate
done
