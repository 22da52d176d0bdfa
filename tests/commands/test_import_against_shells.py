"""Seeded scripts: a value that is imported with no remark is the one that the real shell exports."""

import random
import re

import pytest
from support.tools import run, tool

from conda_xla_env.flags import template
from conda_xla_env.flags.knowledge import Knowledge
from conda_xla_env.importer import formats
from conda_xla_env.importer.convert import Converter

pytestmark = pytest.mark.integration

# V is a variable of the stack, W a word, and S a simple statement.
SH_WORDS = ["1", "a.b", "'x y'", '"p $n"', "$n", "${n}z", "${m:-d}", "${m-d}", "${n:+s}", "'$n'", r"a\ b", r'"a\b\"c"', "~/d", '"~/d"', "$((1 << 2))", '$(echo ")")', "`echo 5`", "a#b", '""', "${NCCL_A:-e}", "$PWD", "a:~/d", "${u:-~/d}", "{a,b}", "'{a,b}'"]  # fmt: skip
SH_SIMPLE = ["export V=W", "export V=W V=W", "n=W", "m=W", "V=W; export V", "unset V", "unset m", ': "${m:=W}"', "export V=W >/dev/null", "n=W m=W", "n=1; : $((n+=1))"]  # fmt: skip
SH_COMPOUND = ["if true; then S; else S; fi", "if false; then S; fi", "true && S", "true || S", "( S )", "S | cat", "cat >/dev/null <<E\nS\nE", "cat >/dev/null <<-'E' <<F\nS\n\tE\nS\nF", "read n <<E\n9\nE", "for n in 1 2; do S; done", "case a in b) S;; a) S;; esac", "f() { S; }", "{ S; }", "S # S"]  # fmt: skip
GRAMMARS = {
    "dash": ("sh", "export n=0 m=", SH_WORDS, SH_SIMPLE, SH_COMPOUND),
    "bash": ("sh", "export n=0 m=", [*SH_WORDS, r"$'a\tb'", "${n/0/1}"], [*SH_SIMPLE, "n+=W", "declare -x V=W", "printf -v n 3", "n=(1 2)", "n[0]=W"], [*SH_COMPOUND, "(( n = 1 << 3 ))", "read n <<< 4", "let n=6", "function g { S; }"]),
    "tcsh": ("csh", "set n = 0", ["1", "'x y'", '"p $n"', '"${n}z"', r'"a\b"', "'$n'", '"`echo 5`"', "~/d", '"$n:r"', "a:~/d", "{a}"], ["setenv V W", "set n = W", "set n=W", "unsetenv V", "@ n = 1 + 2", "set n = (1 2)", "setenv V"], ["if (1) then\nS\nelse\nS\nendif", "if (0) S", "foreach n (1 2)\nS\nend", "cat >/dev/null <<E\nS\nE"]),
    "fish": ("fish", "set n 0", ["1", "'x y'", r"'a\'b'", '"p $n"', "$n", "{$n}z", "z$n", "(echo 5)", r"a\ b", "~/d", "{a,b}", "$n[1]", "'$n'"], ["set -gx V W", "set -g -x V W W", "set --export --global V W", "set -g n W", "set -g n W W", "set -e V", "set -ga n W"], ["if true; S; else; S; end", "if false\nS\nelse if true\nS\nend", "true; or S", "for n in 1 2; S; end", "function f; S; end", "switch a; case b; S; case a; S; end", "echo 9 | read n"]),
}  # fmt: skip


def script_for(shell, seed):
    _, start, words, simple, compound = GRAMMARS[shell]
    choose = random.Random(seed).choice
    fillers = {"S": simple, "V": ["NCCL_A", "NCCL_B", "NCCL_C"], "W": words}

    def filled(form):
        if "PWD" in form:
            return form
        return "".join(filled(choose(fillers[c])) if c in fillers else c for c in form)

    return "\n".join([start, *(filled(choose(simple * 3 + compound)) for _ in range(8)), ""])


@pytest.mark.parametrize("shell", GRAMMARS)
def test_what_is_imported_in_silence_is_what_the_shell_exports(shell, tmp_path):
    knowledge = Knowledge("jaxlib", "0.10.2"), Knowledge("jax", "0.10.2")
    compared = 0
    for seed in range(200):
        text = script_for(shell, seed)
        (tmp_path / "script").write_text(text + "env -0\n")
        done = run(tool(shell), tmp_path / "script", status=None)
        real = dict(entry.partition("=")[::2] for entry in done.stdout.split("\0"))
        if done.stderr:  # as for arithmetic on a word
            continue
        converted = Converter(formats.read("script", text, GRAMMARS[shell][0]), *knowledge)
        ours = {name.key.name: values[0] for name, values in converted.settings}
        problems = " ".join(remark.problem for remark in converted.found.remarks)
        named = set(re.findall(r"NCCL_\w", problems))
        for name in {"NCCL_A", "NCCL_B", "NCCL_C"} - named:
            value = ours.get(name)
            value = value and template.expand(template.parse(value), {"HOME": real["HOME"]})
            assert value == real.get(name), f"{name} in\n{text}"
            compared += name in real
    assert compared > 50
