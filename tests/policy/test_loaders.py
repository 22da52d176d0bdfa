"""A project's file may set what loads or runs a file, but not in silence."""

import pytest
from support.plans import effective


@pytest.fixture
def project(env, tmp_path):
    path = tmp_path / "xla.yaml"
    path.write_text("")
    env.cli("init", "--project", tmp_path)
    return path


@pytest.mark.parametrize(
    ("section", "name", "value", "is_warned"),
    [
        ("env", "PJRT_NAMES_AND_LIBRARY_PATHS", "mine:/opt/plugin.so", True),
        ("env", "CUDA_INJECTION64_PATH", "/opt/tool.so", True),
        ("env", "OMP_TOOL_LIBRARIES", "$CONDA_PREFIX/../tool.so", True),
        ("env", "OMP_TOOL_LIBRARIES", "$CONDA_PREFIX/lib/tool.so:/opt/tool.so", True),
        ("env", "NCCL_NET_PLUGIN", "/opt/net.so", True),
        ("xla_flags", "xla_gpu_cuda_data_dir", "./cuda", True),
        ("xla_flags", "xla_gpu_cuda_data_dir", "${CONDA_PREFIX}", False),
        ("env", "NCCL_NET_PLUGIN", "none", False),
        ("env", "NCCL_DEBUG", "INFO", False),
    ],
)
def test_it_is_applied_and_only_a_project_gets_a_warning(
    env, project, section, name, value, is_warned
):
    text = f"{section}:\n  {name}: '{value}'\n"
    project.write_text(text)
    found = effective(env)
    assert [key.name for key in found.plan.words] == [name]
    expected = [("loads-code", name, f"{project}:2:3")] if is_warned else []
    assert [(f.code, f.setting, f.origin) for f in found.findings] == expected
    assert effective(env, text).findings == []


def test_activation_warns_and_check_also_looks_into_profiles_and_rules(env, project):
    project.write_text(
        "env: {OMP_TOOL_LIBRARIES: /opt/a.so}\n"
        "rules: [{when: {hostname: elsewhere}, env: {HSA_TOOLS_LIB: /opt/b.so}}]\n"
        "profiles: {trace: {env: {CUDA_INJECTION64_PATH: /opt/c.so}}}\n"
    )
    assert "OMP_TOOL_LIBRARIES, which makes your programs load a library" in env.activate()[1]
    found = env.json("check")["findings"]
    assert [f["setting"] for f in found if f["code"] == "loads-code"] == [
        "OMP_TOOL_LIBRARIES",
        "HSA_TOOLS_LIB",
        "CUDA_INJECTION64_PATH",
    ]
