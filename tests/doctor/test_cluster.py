import json
import os
import socket
import subprocess
import sys

import pytest
from support.faults import after_importing_jax
from support.processes import pid_in
from support.tools import NEWEST, OLDEST, run, tool

from conda_xla_env.cli.doctor_report import print_results
from conda_xla_env.diagnosis.results import Observation, Result
from conda_xla_env.doctor.checks import CHECKS
from conda_xla_env.doctor.cluster import card_shares, compare
from conda_xla_env.doctor.cluster.launcher import find_membership

DOCTOR = [sys.executable, "-m", "conda_xla_env", "doctor", "--distributed", "--json", "backend"]
pytestmark = pytest.mark.xdist_group("cluster")


def start(environment, size, variables_by_rank, seconds=90):
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    command = [
        *DOCTOR,
        "-p",
        str(environment),
        "--coordinator",
        address,
        f"--size={size}",
        f"--timeout={seconds}",
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return {
        rank: subprocess.Popen([*command, f"--rank={rank}"], env=os.environ | variables, **pipes)
        for rank, variables in variables_by_rank.items()
    }


def finish(ranks, status):
    outputs = {rank: process.communicate() for rank, process in ranks.items()}
    assert {rank: process.returncode for rank, process in ranks.items()} == dict.fromkeys(
        ranks, status
    ), outputs
    assert all(not output for rank, (output, _) in outputs.items() if rank)
    return {check["id"]: check for check in json.loads(outputs[0][0])["checks"]}, outputs


@pytest.mark.parametrize(("release", "size"), [(OLDEST, 2), (NEWEST, 4)])
def test_healthy_ranks_pass(release, size, jax_env):
    checks, _ = finish(start(jax_env(release), size, {rank: {} for rank in range(size)}), 0)
    assert {check["status"] for check in checks.values()} == {"pass"}
    assert f"across {size} processes" in checks["cross-process"]["summary"]


def test_the_odd_rank_and_its_flag_are_named(jax_env):
    checks, _ = finish(
        start(jax_env(), 4, {0: {}, 1: {}, 2: {"XLA_FLAGS": "--xla_gpu_autotune_level=0"}, 3: {}}),
        1,
    )
    assert checks["agreement"]["summary"] == "rank 2 differs from ranks 0-1, 3"
    assert (
        "--xla_gpu_autotune_level=0 is set, and the others do not"
        in checks["agreement"]["problems"][0]["case"]
    )


def test_a_rank_with_a_fatal_flag_still_reports(jax_env):
    checks, _ = finish(start(jax_env(), 2, {0: {}, 1: {"XLA_FLAGS": "--xla_nope"}}), 1)
    assert checks["backend"]["summary"].startswith("rank 1: JAX does not start")
    assert checks["cross-process"]["status"] == "skip"


def test_a_wrong_collective_is_caught(jax_env, tmp_path):
    fault = after_importing_jax(tmp_path / "fault", "jax.lax.psum = jax.lax.pmax")
    assert (
        finish(start(jax_env(), 2, {0: fault, 1: fault}), 1)[0]["cross-process"]["status"] == "fail"
    )


def test_a_rank_that_never_arrives_is_named(jax_env):
    checks, outputs = finish(start(jax_env(), 3, {0: {}, 2: {}}, seconds=20), 1)
    assert checks["ranks"]["summary"] == "rank 1 never arrived; ranks 0, 2 answered"
    assert "rank 1 never arrived" in outputs[2][1]


@pytest.mark.parametrize("victim", [0, 1])
def test_when_a_rank_is_killed_the_rest_end_and_say_so(victim, jax_env, tmp_path):
    code = f"import time; jax.device_put = lambda *_: (open('{tmp_path}/pid', 'w').write('1'), time.sleep(600))"
    stalled = {victim: after_importing_jax(tmp_path / "fault", code)}
    ranks = start(jax_env(), 3, {0: {}, 1: {}, 2: {}} | stalled, seconds=20)
    pid_in(tmp_path / "pid")
    killed = ranks.pop(victim)
    killed.kill()
    killed.communicate()
    for process in ranks.values():
        assert f"rank {victim}" in (said := "".join(process.communicate()))
        assert "stopped answering" in said
        assert process.returncode == 1


def test_under_a_real_mpirun(jax_env):
    options = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "2"]
    report = json.loads(run(tool("mpirun"), *options, *DOCTOR, "-p", jax_env()).stdout)
    assert [group["ranks"] for group in report["groups"]] == [[0, 1]]
    assert report["checks"][-1]["status"] == "pass"


@pytest.mark.parametrize(
    ("nodes", "first"), [("gpu[03-09,12],cpu1", "gpu03"), ("a,b", "a"), ("r[1-2]n[07,9]", "r1n07")]
)
def test_slurms_first_node_is_the_coordinator(nodes, first):
    environ = {
        "SLURM_PROCID": "3",
        "SLURM_STEP_NUM_TASKS": "8",
        "SLURM_LOCALID": "1",
        "SLURM_STEP_NODELIST": nodes,
    }
    assert find_membership(None, None, None, environ)._replace(port=0) == (first, 0, 3, 8, 1)


def test_with_no_launcher_the_way_out_is_named(env):
    assert "--coordinator, --rank and --size" in env.cli("doctor", "--distributed", status=2).stderr


def test_a_report_on_1024_ranks_fits_on_one_screen(capsys):
    def description(rank):
        variables = {
            "XLA_FLAGS": f"--xla_gpu_autotune_level={4 if rank % 97 != 5 else rank}",
            "CUDA_VISIBLE_DEVICES": str(rank % 8),
        }
        driver = "550.1" if 512 <= rank < 520 else "570.1"
        return {
            "host": f"node{rank // 8}",
            "variables": variables,
            "versions": {"jaxlib": "0.10.2"},
            "driver": driver,
            "gpus": [],
        }

    def checks(rank):
        return [
            {
                "id": name,
                "status": "fail" if name == "linalg" and rank % 50 == 7 else "pass",
                "summary": "s",
                "device": None,
            }
            for name in CHECKS
        ]

    ranks = set(range(1024))
    groups = compare.grouped({rank: description(rank) for rank in ranks})
    results = [
        compare.roll_call(1024, ranks, ranks),
        compare.agreement(groups),
        *compare.merged({r: checks(r) for r in ranks}),
    ]
    print_results(
        "/env", [*results, Result("cross-process", Observation("pass", "s"))], 1, compact=True
    )
    lines = capsys.readouterr().out.splitlines()
    assert sum(len(line) // 80 + 1 for line in lines) <= 24
    assert "rank 5 on node0: --xla_gpu_autotune_level is 5, not 4" in lines[4]
    assert "ranks 7, 57, 107, 157, 207, 257, ... (21 in all)" in "".join(lines)


def test_slurms_pmi2_and_open_mpis_ipv6_addresses():
    pmi2 = {"PMI_RANK": "5", "PMI_SIZE": "8", "SLURM_LOCALID": "1", "SLURM_STEP_NODELIST": "a"}
    assert find_membership(None, None, None, pmi2).local_rank == 1
    mpi = {
        "OMPI_COMM_WORLD_RANK": "1",
        "OMPI_COMM_WORLD_SIZE": "2",
        "OMPI_MCA_orte_hnp_uri": "13.0;tcp6://[fd00::1,fd00::2]:43370",
    }
    assert find_membership(None, None, None, mpi).host == "[fd00::1]"


@pytest.mark.parametrize(
    ("ranks", "shares"),
    [
        ([("a", "wxyz", []), ("b", "stuv", [])], [None, None]),  # one process for each node
        ([("a", "wxyz", []), ("a", "wxyz", [])], [[0, 1], [2, 3]]),
        ([("a", "w", []), ("a", "x", [])], [None, None]),  # --gpus-per-task=1
        ([("a", "wx", [])] * 3, [[0], [1], [0]]),
        ([("a", "wxyz", [3]), ("a", "wxyz", [0, 1])], [[3], [0, 1]]),  # JAX_LOCAL_DEVICE_IDS
    ],
)
def test_every_card_gets_a_rank_and_no_rank_a_card_that_it_cannot_see(ranks, shares):
    descriptions = {
        rank: {"host": host, "cards": {"uuids": [*uuids], "local_rank": None, "chosen": chosen}}
        for rank, (host, uuids, chosen) in enumerate(ranks)
    }
    assert list(card_shares.share_out(descriptions).values()) == shares


def test_ranks_may_differ_in_their_partition():
    def description(rank):
        variables = {"JAX_PARTITION_INDEX": str(rank)}
        return {"host": "a", "variables": variables, "versions": {}, "driver": None, "gpus": []}

    assert len(compare.grouped({rank: description(rank) for rank in range(2)})) == 1


def test_a_proxy_between_the_ranks_is_named(jax_env):
    environment = jax_env()
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        proxy = {"http_proxy": f"http://me:hunter2@127.0.0.1:{silent.getsockname()[1]}"}
        exempt = proxy | {"no_proxy": "example.invalid, 127.0.0.0/8"}
        checks, _ = finish(start(environment, 2, {0: exempt, 1: proxy}, seconds=20), 1)
        assert checks["ranks"]["status"] == "pass"
        (problem,) = checks["cross-process"]["problems"]
        assert problem["case"].startswith(
            "a proxy stands between rank 1 and the coordinator: http_proxy="
        )
        assert "hunter2" not in problem["case"]
        assert "127.0.0.1 to no_proxy" in problem["remedy"]
        checks, _ = finish(start(environment, 2, {0: exempt, 1: exempt}), 0)
        assert checks["cross-process"]["status"] == "pass"
