schema_version: 1

context:
  version: "0.3.0"
  python_min: "3.10"

package:
  name: conda-xla-env
  version: ${{ version }}

# conda-forge needs three more things, which wait for a published release: `url` and `sha256` in
# place of `path`, `about.homepage`, and `extra.recipe-maintainers`.
source:
  path: ..

build:
  number: 0
  noarch: python
  # The wheel's shared data puts the shims of every shell into etc/conda.
  script: ${{ PYTHON }} -m pip install . --no-deps --no-build-isolation -vv
  python:
    entry_points:
      - conda-xla = conda_xla_env.cli.main:main

requirements:
  host:
    - python ${{ python_min }}.*
    - hatchling >=1.27
    - pip
  run:
    - __unix
    - python >=${{ python_min }}
    - filelock >=3.21
    - nvidia-ml-py >=12
    - packaging >=23
    - platformdirs >=3.10
    - python-dotenv >=1
    - pyyaml >=6
    - rich >=13
    - tomli >=2
  run_constraints:
    - conda >=23.11

tests:
  - python:
      imports:
        - conda_xla_env
      pip_check: true
      python_version: ${{ python_min }}.*
  - script:
      - bash test_activation.sh
    files:
      recipe:
        - test_activation.sh

about:
  summary: One policy file for XLA_FLAGS and JAX settings, applied on activation
  description: |
    An environment carries a policy file. Activation applies it, deactivation takes it back
    exactly, and conda xla doctor tests with real reproducers that JAX computes correctly.
  license: Apache-2.0
  license_file: LICENSE
