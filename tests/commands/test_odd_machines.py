"""Closed streams, a full disk, other users, and no home."""

import errno
import os
import pwd
import sys
import tempfile
import time

import pytest
from support.tools import run

from conda_xla_env.cli.main import main
from conda_xla_env.common import cache_files, files, locations
from conda_xla_env.flags import template


def in_shell(env, redirection, verb, *arguments, status=0):
    command = [sys.executable, "-m", "conda_xla_env", verb, "-p", env, *arguments]
    done = run("sh", "-c", f'"$@" {redirection}', "sh", *command, status=status)
    assert "Traceback" not in done.stderr
    assert "Exception" not in done.stderr
    return done


@pytest.mark.parametrize("closed", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_streams(env, closed, tmp_path):
    in_shell(env, closed, "set", "gc_guard=log")
    assert "gc_guard: log" in env.policy.read_text()
    in_shell(env, closed, "show")
    in_shell(env, closed, "export", "--format", "sh")
    for verb in ("run", "cycles"):
        in_shell(env, closed, verb, "--", "touch", tmp_path / verb)
        assert (tmp_path / verb).exists()


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_output_to_a_full_disk(env, options):
    assert "is full" in in_shell(env, ">/dev/full", "check", *options, status=1).stderr


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EDQUOT])
@pytest.mark.parametrize("words", [["set", "gc_guard=fatal"], ["init"]])
def test_an_edit_on_a_full_disk(env, monkeypatch, capsys, number, words):
    def fail(descriptor):
        raise OSError(number, os.strerror(number))

    env.write("gc_guard: log\n")
    monkeypatch.setattr(os, "fsync", fail)
    assert main([*words, "-p", str(env)]) == 1
    assert "free some space" in capsys.readouterr().err
    assert env.policy.read_text() == "gc_guard: log\n"


def test_a_lock_that_another_user_left_is_taken_over():
    code = """
import os, signal
from conda_xla_env.common import files
os.umask(0o077)
if os.fork() == 0:
    with files.locked("policy", 5):
        os.kill(os.getpid(), signal.SIGKILL)
os.wait()
with files.locked("warm-up", 5):  # Python's own files may be closed to others
    assert os.path.exists(".policy.lock")
if os.geteuid() == 0:
    os.setuid(65534)
with files.locked("policy", 5):
    print("held")
"""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # pytest's folders are closed to others
        os.chmod(folder, 0o777)
        assert run(sys.executable, "-c", code, cwd=folder).stdout == "held\n"


def test_the_cache_loses_only_entries_that_were_not_read_for_a_month():
    def write(name):
        cache_files.write_entry(path := cache_files.entry_path(name, 1, os.environ), 1)
        return path

    old, read, new = map(write, ("old", "read", "new"))
    now, long_ago = time.time(), time.time() - 31 * 86400
    os.utime(old, (long_ago, long_ago))
    os.utime(read, (now, long_ago))
    write("today")
    assert os.path.exists(old)  # the folder is searched only once a day
    os.utime(f"{os.path.dirname(old)}/last-pruned", (now - 86401, now - 86401))
    write("tomorrow")
    assert [*map(os.path.exists, (old, read, new))] == [False, True, True]


def test_a_lock_is_open_to_others_whatever_the_umask(tmp_path):
    mask = os.umask(0o077)
    try:
        with files.locked(str(tmp_path / "policy"), 5):
            assert (tmp_path / ".policy.lock").stat().st_mode & 0o777 == 0o666
    finally:
        os.umask(mask)


def test_root_writes_no_cache_in_another_users_home(home, monkeypatch):
    if os.geteuid() == 0:
        os.chown(home, 65534, 65534)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    cache_files.write_entry(cache_files.entry_path("policy", 1, os.environ), 1)
    assert not (home / ".cache").exists()


def test_with_no_home_nothing_is_named_tilde(env, tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("HOME")
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    monkeypatch.chdir(tmp_path)
    cache_files.write_entry(cache_files.entry_path("policy", 1, os.environ), 1)
    assert all(source.is_absent for source in locations.policy_sources(str(env), os.environ))
    assert main(["set", "--user", "-p", str(env), "gc_guard=log"]) == 1
    assert "no home folder" in capsys.readouterr().err
    with pytest.raises(KeyError, match="HOME"):
        template.expand(template.parse("~/dumps"), {})
    assert not (tmp_path / "~").exists()


def test_an_ascii_locale_passes_other_text_on_as_utf_8(env):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    env.cli("import", "-", input="export NCCL_A=Maë", env=ascii_only)
    assert env.cli("run", "--", "printenv", "NCCL_A", env=ascii_only).stdout == "Maë\n"
