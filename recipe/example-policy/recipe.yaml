# How a library ships the settings that it needs: one file in etc/xla/policy.d.
schema_version: 1

package:
  name: example-xla-policy
  version: "1.0"

build:
  number: 0
  noarch: generic
  script:
    - mkdir -p "$PREFIX/etc/xla/policy.d"
    - cp "$RECIPE_DIR/50-example.yaml" "$PREFIX/etc/xla/policy.d/"

tests:
  - package_contents:
      files:
        - etc/xla/policy.d/50-example.yaml

about:
  summary: An example of a package that ships XLA settings
  license: Apache-2.0
