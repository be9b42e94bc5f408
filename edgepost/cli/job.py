"""One `edgepost run`, from its sources to its outputs."""

from __future__ import annotations

from contextlib import ExitStack, closing
from functools import partial
from itertools import islice, takewhile
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterable, Sequence

import click

from edgepost import pipeline
from edgepost.board import Board, find_board
from edgepost.cli.frames import each_readable
from edgepost.cli.outputs import Outputs
from edgepost.cli.progress import Progress
from edgepost.cli.signals import Interruption
from edgepost.cli.stdout import emit, reserved_stdout, tell
from edgepost.detector import Detector, board_for
from edgepost.errors import InputError
from edgepost.files import SAMPLE, SAMPLE_PICTURE
from edgepost.layout.hints import Hints
from edgepost.layout.options import Options
from edgepost.runtimes import find_model
from edgepost.sinks.base import Result, Sink
from edgepost.sinks.window import WindowSink
from edgepost.sources.arguments import find_sources, is_stream
from edgepost.sources.base import Source, UnreadableFrameError
from edgepost.sources.listing import list_recordings
from edgepost.sources.mixer import Mixer
from edgepost.sources.pictures import Pictures
from edgepost.timing import Stopwatch

if TYPE_CHECKING:
    from edgepost.sinks.publisher import Publisher
    from edgepost.tracking import Tracker


class Job:
    """Checks all that it can before a model is loaded, which may take minutes."""

    def __init__(
        self, outputs: Outputs, options: dict[str, Any], track: bool, most: int | None
    ) -> None:
        self._outputs, self._options, self._most = outputs, options, most
        self._board: str = options.pop("board")
        self._device, self._check = options.pop("device"), options.pop("check")
        self._interruption = Interruption()
        self._stop = self._interruption.stop
        self._tracker: Tracker | None = None
        self._publisher: Publisher | None = None
        self._sinks: list[Sink] = []
        conf = self._settings()[1].conf
        if track:
            from edgepost import tracking

            self._tracker = tracking.Tracker(conf)
            options["conf"] = self._tracker.detector_conf

    def detect(
        self,
        arguments: Sequence[str],
        model: Path,
        software_decoder: bool,
        **running: Any,
    ) -> None:
        board = board_for(find_model(model), self._board, running["runtime"])
        sources = find_sources(
            arguments or [str(SAMPLE_PICTURE)],
            None if software_decoder else board.video_decoder,
            self._outputs.save,
        )
        streams = sum(not source.local for source in sources)
        with ExitStack() as stack:
            outputs = self._open_outputs(sources, stack)
            detector = Detector(
                model,
                board,
                device=self._device,
                check=self._check,
                streams=streams or 1,
                **running,
                **self._options,
            )
            stack.enter_context(detector)
            stack.enter_context(self._interruption)
            mixer = Mixer(sources, self._stop, detector.batch)
            stack.enter_context(closing(mixer))
            stack.enter_context(outputs)  # complete before the sources close
            idle = next(
                (s.poll for s in self._sinks if isinstance(s, WindowSink)), None
            )
            served = pipeline.serve(detector, mixer, self._most or inf, idle)
            self._deliver(stack.enter_context(closing(served)), sources, outputs)
            undone = mixer.left_undone
        self._end(board, f", {detector.runtime}", undone)

    def replay(self, arguments: Sequence[str]) -> None:
        from edgepost.replay import Replayer  # a run with a model starts sooner without

        if any(map(is_stream, arguments)):
            raise click.UsageError("A camera or a stream needs --model.")
        board = find_board(self._board)
        entries = list_recordings(map(Path, arguments) if arguments else [SAMPLE])
        sources = [Pictures.of([str(entry.path) for entry in entries])]
        with ExitStack() as stack:
            outputs = self._open_outputs(sources, stack)
            replayer = Replayer(
                board.backend, self._device, *self._settings(), self._check
            )
            stack.enter_context(closing(replayer))
            stack.enter_context(self._interruption)
            stack.enter_context(outputs)
            wanted = takewhile(lambda _: not self._stop.is_set(), entries)
            replayed = stack.enter_context(closing(replayer.replay(wanted)))
            self._deliver(islice(replayed, self._most), sources, outputs)
        self._end(board, "", undone=True)
        if not arguments and not self._outputs.quiet:
            self._say(
                "This is the bundled sample. For your own model: "
                "edgepost run PICTURES --model X.onnx"
            )

    def _settings(self) -> tuple[Hints, Options]:
        options = dict(self._options)
        return Hints.taken_from(options), Options(**options)

    def _open_outputs(self, sources: Sequence[Source], stack: ExitStack) -> ExitStack:
        """Returns what closes them, which `stack` does at the latest."""
        out = (
            stack.enter_context(reserved_stdout()) if self._outputs.json_alone else None
        )
        to_out = partial(emit, out=out)
        opened = stack.enter_context(ExitStack())
        if url := self._outputs.publish:
            from edgepost.sinks import publisher

            self._publisher = publisher.Publisher(url, sources, self._stop)
            opened.enter_context(closing(self._publisher))  # last, as it may wait
        for sink in self._outputs.sinks(sources, self._stop, self._say, to_out):
            self._sinks.append(opened.enter_context(closing(sink)))
        return opened

    def _deliver(
        self,
        outcomes: Iterable[Result | InputError],
        sources: Sequence[Source],
        outputs: ExitStack,
    ) -> None:
        progress = Progress(sources, self._most, self._outputs.quiet)
        outputs.enter_context(closing(progress))
        files = sum(1 for source in sources for _ in source.files())
        count = files if all(source.local for source in sources) else None
        for result in each_readable(map(self._answered, outcomes), count):
            clock = Stopwatch(dict(result.milliseconds))
            if self._tracker:
                result = self._tracker.follow(result)
                clock.lap("track")
            for sink in self._sinks:
                sink.write(result)
            if self._publisher:
                self._publisher.write(result)
            else:
                result.origin.done()
            clock.lap("output")
            progress.add(clock.milliseconds)

    def _answered(self, outcome: Result | InputError) -> Result | InputError:
        if isinstance(outcome, UnreadableFrameError):
            if self._publisher:
                self._publisher.write_failure(outcome)
            else:
                outcome.origin.done()
        return outcome

    def _say(self, text: str) -> None:
        if self._outputs.json_alone:
            tell(text)
        else:
            emit(f"{text}\n")

    def _end(self, board: Board, runtime: str, undone: bool) -> None:
        if not self._outputs.quiet:
            self._say(f"Board {board.name}, {board.backend} backend{runtime}.")
        if undone and self._interruption.number:
            tell("Stopped before the end; the outputs hold what was done.")
            raise click.exceptions.Exit(128 + self._interruption.number)
