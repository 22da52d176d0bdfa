"""Settings that a program makes after JAX has read them."""

import pytest
from support.programs import Report, run_the_remedy, written
from support.tools import NEWEST, OLDEST, run


def problems_of(report):
    return {problem["setting"]: problem for problem in report.checks["run"]["problems"]}


def test_the_import_that_started_the_backend_is_named_and_the_command_cures_it(jax_env, tmp_path):
    environment = jax_env("libraries")
    environment.add_library("solver", "import jax.numpy as jnp\n\nTRUE = jnp.array(True)\n")
    code = "\nimport solver, numpyro\nnumpyro.set_host_device_count(4)\nprint(jax.device_count())"
    command = ["--", "python", written(tmp_path, code)]
    report = Report(environment, "program-run", *command, cwd=tmp_path)
    problem = problems_of(report)["XLA_FLAGS"]
    assert (report.status("run"), problem["origin"]) == (["warn"], f"{command[-1]}:3")
    assert "sets --xla_force_host_platform_device_count=4 too late" in problem["case"]
    assert (
        "the import of solver at program.py:2 had started JAX's backend, at solver.py:3"
        in problem["case"]
    )
    run_the_remedy(problem)
    assert run(environment.python, command[-1]).stdout == "4\n"
    assert Report(environment, "program-run", *command).status("run") == ["pass"]


@pytest.mark.parametrize("release", [OLDEST, NEWEST])
def test_each_kind_of_late_setting_is_named_even_if_the_program_fails(jax_env, tmp_path, release):
    program = written(
        tmp_path,
        """
        os.environ["JAX_ENABLE_X64"] = "1"
        jnp.ones(2)
        os.environ.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", CUDA_VISIBLE_DEVICES="")
        jax.config.update("jax_platforms", "cpu")
        assert jnp.ones(2).dtype == "float64"
    """,
    )
    report = Report(
        jax_env(release), "program-run", "--", "python", program, status=1, cwd=tmp_path
    )
    problems = problems_of(report)
    assert {name: problem["origin"][-1] for name, problem in problems.items()} == {
        "JAX_ENABLE_X64": "2",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "4",
        "CUDA_VISIBLE_DEVICES": "4",
        "JAX_PLATFORMS": "5",
    }
    assert "program.py:1 had imported JAX" in problems["JAX_ENABLE_X64"]["case"]
    assert "move program.py:5 above program.py:3" in problems["JAX_PLATFORMS"]["remedy"]


def test_an_assignment_that_is_in_time_or_changes_nothing_is_no_fault(jax_env, tmp_path):
    environment = jax_env(NEWEST)
    environment.cli("init")
    environment.write("jax: {num_cpu_devices: 2}\nenv: {CUDA_VISIBLE_DEVICES: '1'}")
    environment.cli("set", "--enforce", "jax_debug_nans=false")
    program = written(
        tmp_path,
        """
        os.environ["XLA_FLAGS"] = "--xla_dump_hlo_as_text --xla_cpu_multi_thread_eigen=false"
        os.environ["JAX_DEBUG_NANS"] = "true"  # the start-up hook puts the enforced value back
        os.environ["JAX_ENABLE_X64"] = "true"; jax.config.update("jax_enable_x64", True)
        jnp.ones(2)
        os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false --xla_dump_hlo_as_text=true"
        os.environ.update(JAX_DISABLE_JIT="0", XLA_PYTHON_CLIENT_MEM_FRACTION=".75", CUDA_VISIBLE_DEVICES="1")
        os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "platform"; del os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"]
        os.environ["JAX_OF_MY_OWN"] = "1"
        os.environ.update({n: v for n, v in os.environ.items() if n in ("JAX_PLATFORMS", "JAX_ENABLE_COMPILATION_CACHE")})
        jax.config.update("jax_num_cpu_devices", 2); jax.config.update("jax_debug_infs", True)
    """,
    )
    report = Report(environment, "program-run", "--", "python", program)
    (note,) = report.checks["run"]["notes"]
    assert report.status("run") == ["pass"]
    assert note.startswith(f"The program itself changes XLA_FLAGS at {program}:2 and ")


@pytest.mark.parametrize(
    "child",
    [
        "subprocess.run(['true'])",
        "p = multiprocessing.get_context('spawn').Process(target=int); p.start(); p.join()",
    ],
)
def test_a_variable_for_a_child_process_is_only_noted(jax_env, tmp_path, child):
    program = written(
        tmp_path,
        f"""
        import multiprocessing, subprocess
        if __name__ == "__main__":
            jnp.ones(2)
            os.environ["CUDA_VISIBLE_DEVICES"] = "3"
            {child}
    """,
    )
    report = Report(jax_env(), "program-run", "--", "python", program)
    assert report.status("run") == ["pass"]
    assert "A child process that started later did get it" in report.text("run")
