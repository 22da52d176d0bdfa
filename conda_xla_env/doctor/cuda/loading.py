"""Has a child process load CUDA's libraries, and collects what the loader did there."""

import os
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from conda_xla_env.common.releases import in_range
from conda_xla_env.diagnosis.library_table import Cuda, Library, parts_in, version_in_name
from conda_xla_env.doctor.channel import Channel, NoReplyError
from conda_xla_env.doctor.probe_environments import on_the_cpu
from conda_xla_probes.transport.messages import ImportReply, LoadReply, MappedReply, Starting

Reply = TypeVar("Reply", ImportReply, LoadReply, MappedReply)
PRELOADED = "LD_PRELOAD"
BUILT_WITH_CUDNN = "cudnn_build_version"  # a function of the plugin


class Failure(NamedTuple):
    library: Library | None  # None for the plugin itself
    reply: LoadReply


class Crash(NamedTuple):
    opened: str  # the path or the soname that was being opened, or PRELOADED
    what: str  # such as "was killed by SIGSEGV"
    log: str


@dataclass
class Loading:
    files: dict[str, str] = field(default_factory=dict)  # the real path of each loaded soname
    failures: list[Failure] = field(default_factory=list)
    # The versions that the plugin's functions gave, by the name of the function.
    versions: dict[str, int] = field(default_factory=dict)
    crash: Crash | None = None
    was_cut_short: bool = False  # the last failure ended the child
    obstacle: str = ""  # why nothing was loaded, if no library is to blame


def load(cuda: Cuda) -> Loading:
    context = cuda.context
    if not context.plugins and in_range(context.facts.version("jaxlib"), "<0.4.30"):
        return Loading(obstacle="this jaxlib has CUDA built in, and only a plugin can be asked")
    try:
        channel = Channel(context.facts.python, "load_libraries", on_the_cpu(context))
    except OSError as error:
        return Loading(obstacle=f"{context.facts.python} does not run ({error.strerror})")
    with closing(channel):
        return _Loader(cuda, channel).run()


class _ChildEndedError(Exception):
    """The failure that ended the child is already recorded."""


class _Loader:
    def __init__(self, cuda: Cuda, channel: Channel) -> None:
        self.cuda, self.channel, self.seen = cuda, channel, Loading()
        self.opened = PRELOADED if cuda.context.environ.get(PRELOADED) else ""

    def run(self) -> Loading:
        try:
            self._load_all()
        except _ChildEndedError:
            self.seen.was_cut_short = True
        except NoReplyError as error:
            if self.opened:
                self.seen.crash = Crash(self.opened, str(error), self.channel.new_log())
            else:
                self.seen.obstacle = f"the process {error} while it imported JAX's plugin"
        return self.seen

    def _load_all(self) -> None:
        if raised := self._ask(ImportReply, cuda_major=self.cuda.major).raised:
            self.seen.obstacle = f"JAX's plugin does not import ({raised})"
            return
        if (plugin := self._ask(LoadReply, plugin=True)).error:
            self.seen.failures.append(Failure(None, plugin))
            return
        libraries = self.cuda.libraries.values()
        sonames = [library.soname for library in libraries]
        for library in libraries:
            sonames += [] if library.is_indirect else self._load(library)
        self._ask_version(BUILT_WITH_CUDNN)
        self.seen.files |= self._ask(MappedReply, mapped=sonames).files

    def _load(self, library: Library) -> list[str]:
        """Returns the sonames of the library's parts."""
        reply = self._ask(LoadReply, names=[library.soname], module=library.module)
        parts = [] if reply.error else parts_in(os.path.dirname(reply.path), library)
        if not reply.error and (failed := self._open_parts(library, library.soname, reply.path)):
            # cuDNN would end the process if it were now asked for its version.
            self.seen.failures.append(Failure(library, failed))
            return parts
        # The plugin has the last word. It accepts a CUPTI that has no version in its name.
        self.opened = reply.path or library.soname
        lacks_its_driver = library.version_needs_driver and not self.cuda.context.facts.driver
        is_asked = library.version and (reply.error or not lacks_its_driver)
        try:
            is_accepted = is_asked and self._ask_version(library.version)
        except NoReplyError:
            if not reply.error:
                raise
            # An old plugin crashes when it is asked about a library that is not there.
            self.seen.failures.append(Failure(library, reply))
            raise _ChildEndedError from None
        if reply.error and not is_accepted:
            self.seen.failures.append(Failure(library, reply))
        elif reply.path:  # the child may end before it is asked what is mapped
            self.seen.files[library.soname] = os.path.realpath(reply.path)
        return parts

    def _open_parts(self, library: Library, soname: str, path: str) -> LoadReply | None:
        """Returns the first failure. cuDNN first tries each name with its own whole version."""
        version = version_in_name(os.path.realpath(path))
        for part in library.opens_later.get(soname, ()):
            exact = [f"{part.partition('.so')[0]}.so.{version}"] if version else []
            reply = self._ask(LoadReply, names=[*exact, part], opened_by=path)
            if os.path.basename(reply.path).startswith(part):  # even if it failed, it was chosen
                self.seen.files[part] = os.path.realpath(reply.path)
            if failed := reply if reply.error else self._open_parts(library, part, reply.path):
                return failed
        return None

    def _ask_version(self, function: str) -> int:
        self.seen.versions[function] = self._ask(LoadReply, version=function).version
        return self.seen.versions[function]

    def _ask(self, kind: type[Reply], **request: object) -> Reply:
        self.channel.send(request)
        while isinstance(reply := self.channel.receive(self.cuda.context.seconds), Starting):
            self.opened = reply.component
        assert isinstance(reply, kind)
        return reply
