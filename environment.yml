# The tools that ./dev installs. Python libraries are in pyproject.toml.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - uv
  - direnv
  - fish
  - micromamba
  - openmpi
  - pixi
  - powershell
  - rattler-build
  - shellcheck
  - tcsh
  - zsh
