"""Gives a log to the search for messages, or to `explain --log`."""

from conda_xla_env.diagnosis.message_search import find_messages

SITE = "/env/lib/python3.12/site-packages"


def seen_in(*chunks):
    return [(sighting.issue.id, sighting.line_number) for sighting in find_messages(chunks)]


def report_on(environment, log, status=0, **variables):
    return environment.json("explain", "--log", "-", input=log, status=status, env=variables)


def explained(environment, log, status=0, **variables):
    return report_on(environment, log, status, **variables)["causes"]


def traceback(error, *frames):
    """A frame is path:function, with its source text after a further colon."""
    lines = ["Traceback (most recent call last):", '  File "/job/train.py", line 1, in <module>']
    for frame in frames:
        path, function, *code = frame.split(":", 2)
        lines.append(
            f'  File "{path if path[0] == "/" else f"{SITE}/{path}"}", line 7, in {function}'
        )
        lines += [f"    {text}" for text in code]
    return "\n".join([*lines, error, ""])
