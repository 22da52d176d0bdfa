"""What every part of the product uses: errors, findings, files, processes and the stored state.

`Record` is a NamedTuple for the hot path, where importing typing would double the time. It is
defined here because each further module adds to the start of every Python.
"""

__all__ = ["Record"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NamedTuple as Record
else:

    class Record(tuple):
        def __init_subclass__(cls) -> None:
            cls._fields = tuple(cls.__annotations__)
            cls._defaults = {name: vars(cls)[name] for name in cls._fields if name in vars(cls)}
            for index, name in enumerate(cls._fields):
                setattr(cls, name, property(lambda self, index=index: self[index]))

        def __new__(cls, *values: object, **named: object) -> "Record":
            if len(values) < len(cls._fields):
                named = cls._defaults | named
                values += tuple(named[name] for name in cls._fields[len(values) :])
            return tuple.__new__(cls, values)

        def _replace(self, **changes: object) -> "Record":
            return type(self)(*map(changes.get, self._fields, self))
