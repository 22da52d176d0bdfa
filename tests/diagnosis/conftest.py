import pytest


@pytest.fixture
def packages(env):
    def install(**versions):
        for name, version in ({"jaxlib": versions["jax"]} | versions).items():
            env.record_package(name, *version.split())
        return env

    return install
