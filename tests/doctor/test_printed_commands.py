"""A command that the doctor prints works as it is printed."""

import os
import re
import sys

from support.tools import run

POLICY = """
    profiles:
      fast:
        rules: [{when: {gpu: true}, xla_flags: {xla_cpu_enable_fast_math: true}}]
"""


def test_the_hint_to_fix_keeps_the_environment_the_profile_and_the_card(jax_env):
    environment = jax_env()
    environment.write(POLICY, "policy.d/site.yaml")
    environment.write("xla_flags: {xla_cpu_fast_math_honor_nans: false}")
    options = ["precision", "--profile", "fast", "--card", "t4"]
    printed = environment.cli("doctor", *options, status=1).stdout
    (command,) = re.findall("to apply: run `(.*)`", printed)
    run("sh", "-c", command, env=os.environ | {"PATH": f"{sys.prefix}/bin:/bin"})
    environment.cli("doctor", *options)
