"""Planning in this process, for tests of policies and of the planner."""

import os

from conda_xla_env.effective.policy import EffectivePolicy
from support.environments import ours
from support.shells import without_state


def effective(environment, policy=None, *, jaxlib=None, **variables):
    if policy is not None:
        environment.write(policy)
    return EffectivePolicy(str(environment), {**os.environ, **variables}, assume=jaxlib)


def applied(environment, policy=None, **options):
    """Our variables under a policy that must raise no finding."""
    found = effective(environment, policy, **options)
    assert found.findings == []
    return result(found)


def result(found):
    return without_state(ours(found.plan.environ))


def only_message(found):
    (finding,) = found.findings
    return finding.message
