"""A model, which may still be loading."""

from __future__ import annotations

import logging
import os
import threading
import weakref
from collections.abc import Collection, Generator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self, overload

from shadercache.errors import NEXT_STEP, DeviceError, InputError, ShaderCacheError, TooLargeError
from shadercache.runtime.load_task import LoadTask

if TYPE_CHECKING:
    from shadercache.compiler import LoadStats, ProgramInfo
    from shadercache.device import Device
    from shadercache.graph import TensorInfo
    from shadercache.graph.model import Metadata
    from shadercache.planner.explaining import Explanation
    from shadercache.runtime.device_array import DeviceArray
    from shadercache.runtime.engine import Engine, Outputs
    from shadercache.runtime.inputs import Inputs, OnDevice
    from shadercache.runtime.profiling.records import Profile

Names = Collection[str] | None


class Model:
    """`load` makes one.

    While it loads in the background, whatever needs the model waits, or turns to the fallback if
    there is one. `ready`, `close` and `repr` never wait.
    """

    def __init__(self, wanted: LoadTask, fallback: LoadTask | None = None) -> None:
        self._wanted, self._fallback = wanted, fallback
        self._warned = threading.Lock()
        self._last_excess = ""
        self._process = os.getpid()
        self._close = weakref.finalize(self, _close_all, self._process, wanted, fallback)
        self._close.atexit = False

    @property
    def ready(self) -> bool:
        """Whether `run` would answer at once from the device that was asked for."""
        if self._process != os.getpid() or (self._fallback and not self._fallback.engine):
            return False
        engine = self._wanted.engine
        return engine is not None and not engine.is_lost and not self._wanted.is_closed

    def wait(self, timeout: float | None = None) -> bool:
        """Wait until loading ends or `timeout` seconds pass, and return `ready`.

        Raises why loading failed, unless the fallback covers that.
        """
        self._refuse_fork()
        if self._wanted.wait(timeout):
            self._engine()
        return self.ready

    def __await__(self) -> Generator[Any, None, Self]:
        import asyncio

        async def loaded() -> Self:
            self._refuse_fork()
            with suppress(Exception):  # `wait` knows whether it counts
                await asyncio.wrap_future(self._wanted.future)
            self.wait()
            return self

        return loaded().__await__()

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return self._engine().inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return self._engine().outputs

    @property
    def metadata(self) -> Metadata:
        """What the model's file says about itself."""
        metadata = self._engine().metadata
        return replace(metadata, properties=dict(metadata.properties))

    @property
    def programs(self) -> tuple[ProgramInfo, ...]:
        """Every program that the model can launch, at any input shape."""
        return self._engine().programs

    @property
    def stats(self) -> LoadStats:
        """How its programs arrived."""
        return self._engine().stats

    @property
    def device(self) -> Device:
        """Where `run` would compute now."""
        return self._engine().device

    @overload
    def run(
        self, inputs: Inputs, *, outputs: Names = None, on_device: Literal[False] = False
    ) -> Outputs: ...

    @overload
    def run(
        self, inputs: Inputs, *, outputs: Names = None, on_device: Literal[True]
    ) -> Outputs[DeviceArray]: ...

    @overload
    def run(
        self, inputs: Inputs, *, outputs: Names = None, on_device: OnDevice
    ) -> Outputs[Any]: ...

    def run(
        self, inputs: Inputs, *, outputs: Names = None, on_device: OnDevice = False
    ) -> Outputs[Any]:
        """Compute the outputs. This never compiles, and is safe from several threads.

        Args:
            inputs: An array for each input's name, or a bare array if there is one input.
                Each may be a `DeviceArray` on this model's device.
            outputs: The names of those to return, if not all. A GPU skips the others' work.
            on_device: Which outputs to return as `DeviceArray`s: True for all, or their names.
        """
        engine = self._engine()
        try:
            return engine.run(inputs, on_device, outputs)
        except TooLargeError as error:
            if self._fallback is None or on_device:
                raise
            from shadercache.runtime.inputs import on_host

            if (excess := str(error)) != self._last_excess:
                self._last_excess = excess
                logging.getLogger("shadercache").warning(
                    "%r answers this run from the CPU: %s", engine.name, excess
                )
            return self._fallback.result().run(on_host(inputs), False, outputs)
        except DeviceError:
            if (successor := self._engine()) is engine:
                raise
            return successor.run(inputs, on_device, outputs)
        except MemoryError as error:
            raise InputError(
                "this run needs more memory than this process may have; "
                "use a smaller input, or ask for fewer outputs"
            ) from error

    def profile(self, inputs: Inputs) -> Profile:
        """Compute the outputs as `run` does, and measure each launch. It runs the model thrice."""
        from shadercache.runtime.profiling.presenting import log

        profile = self._engine().profile(inputs)
        log(profile)
        return profile

    def explain(self) -> Explanation:
        """What a GPU does with each node of the model. Nothing is run."""
        return self._engine().explain()

    def close(self) -> None:
        """Stop loading, and free the model's memory. Its programs stay, for later loads."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        if engine := self._wanted.engine or (self._fallback and self._fallback.engine):
            device = engine.device
            return f"<Model {engine.name!r} on {device.name} through {device.backend}>"
        return f"<Model that {'did not load' if self._wanted.future.done() else 'is loading'}>"

    def _refuse_fork(self) -> None:
        if self._process != os.getpid():
            raise DeviceError(
                "this model was loaded before the process was forked, and its driver does not "
                "survive that. Call `precompile` before forking, and `load` in each child"
            )

    def _engine(self) -> Engine:
        self._refuse_fork()
        wanted = self._wanted
        if self._fallback is None:
            return wanted.result()
        standby = self._fallback.result()
        if not wanted.engine and (not wanted.future.done() or wanted.is_closed):
            return standby
        try:
            engine = wanted.result()
        except ShaderCacheError as error:
            problem = str(error).removesuffix(NEXT_STEP)
        else:
            if not engine.is_lost:
                return engine
            problem = f"{engine.device.name} was lost"
        if self._warned.acquire(blocking=False):
            logging.getLogger("shadercache").warning(
                "%r runs on the CPU: %s", standby.name, problem
            )
        return standby


def _close_all(process: int, *openings: LoadTask | None) -> None:
    if process == os.getpid():  # In a forked child, the device and the workers are the parent's.
        for opening in filter(None, openings):
            opening.close()
