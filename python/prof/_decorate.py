"""What a scope or a range does as a decorator."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from . import _marks

Mark = _marks.scope | _marks.range
Function = Callable[..., Any]


def by_own_name(make: Callable[[str], Mark], function: Any) -> Any:
    """For `@prof.scope` with no name."""
    if not callable(function) and not isinstance(function, classmethod):
        raise TypeError(f"a name must be a str, not {type(function).__name__}")
    return decorate(make(getattr(function, "__qualname__", type(function).__qualname__)), function)


def decorate(mark: Mark, function: Any) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(decorate(mark, function.__func__))
    if isinstance(function, type) or not callable(function):
        raise TypeError(f"{mark!r} decorates functions and methods, not {function!r}")
    # Other tasks run while one waits, and would seem to be inside a scope.
    if inspect.iscoroutinefunction(function):
        timed = _time_coroutine(mark._as_range(), function)
    elif inspect.isasyncgenfunction(function):
        timed = _time_async_generator(mark._as_range(), function)
    elif inspect.isgeneratorfunction(function):
        timed = _time_generator(mark, function)
    else:
        timed = _time_call(mark, function)
    return functools.update_wrapper(timed, function)


def _time_call(mark: Mark, function: Function) -> Function:
    def timed(*args: Any, **kwargs: Any) -> Any:
        with mark:
            return function(*args, **kwargs)

    return timed


def _time_coroutine(mark: Mark, function: Function) -> Function:
    async def timed(*args: Any, **kwargs: Any) -> Any:
        with mark:
            return await function(*args, **kwargs)

    return timed


class _Resumptions(Generator[Any, Any, Any]):
    """A span for each stretch that a generator runs, and none while its consumer does."""

    def __init__(self, mark: Mark, generator: Generator[Any, Any, Any]) -> None:
        self._mark = mark
        self._generator = generator

    def send(self, value: Any) -> Any:
        with self._mark:
            return self._generator.send(value)

    def throw(self, *error: Any) -> Any:
        with self._mark:
            return self._generator.throw(*error)


def _time_generator(mark: Mark, function: Function) -> Function:
    def timed(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from _Resumptions(mark, function(*args, **kwargs)))

    return timed


def _time_async_generator(mark: Mark, function: Function) -> Function:
    async def timed(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        generator = function(*args, **kwargs)
        resumption = generator.asend(None)
        while True:
            try:
                with mark:
                    item = await resumption
            except StopAsyncIteration:
                return
            try:
                resumption = generator.asend((yield item))
            except BaseException as error:
                resumption = generator.athrow(error)

    return timed
