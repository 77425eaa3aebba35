"""This module declares the loops that numba compiles. It loads numba only when one of them is needed."""

from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from fieldkit.core.progress import step


class Kernel:
    """A kernel runs without the GIL. Its machine code is kept on disk, so it is compiled only once."""

    def __init__(self, function: Callable[..., Any], argument_types: str, options: dict[str, Any]) -> None:
        self.function, self.argument_types, self._options = function, argument_types, options

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)

    @cached_property
    def dispatcher(self) -> Any:
        import numba

        options: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True, **self._options}
        try:
            return numba.njit(self.function, cache=True, **options)
        except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
            return numba.njit(self.function, **options)

    def compile(self) -> None:
        from numba.core.sigutils import normalize_signature

        # Given text, numba would file the code under that text, where no call looks for it.
        self.dispatcher.compile(normalize_signature(f"({self.argument_types},)")[0])

    @property
    def _numba_type_(self) -> Any:
        """numba asks for this when one kernel calls another."""
        return self.dispatcher._numba_type_


def kernel(argument_types: str = "", **options: Any) -> Callable[[Callable[..., Any]], Kernel]:
    """Mark a function for ``numba.njit``, which takes the ``options``.

    ``argument_types`` are those that it is called with, in numba's notation, so that ``compile_kernels``
    can compile it in advance. A kernel that only other kernels call needs none.
    """
    return lambda function: Kernel(function, argument_types, options)


def find_kernels() -> list[Kernel]:
    """Import the modules that declare kernels, and return those kernels that give their argument types."""
    package, found = Path(__file__).parents[1], []
    for path in sorted(package.rglob("*.py")):
        if b"\n@kernel(" in path.read_bytes():
            module = import_module(".".join(path.relative_to(package.parent).with_suffix("").parts))
            found += [one for one in vars(module).values() if isinstance(one, Kernel) and one.argument_types]
    return list(dict.fromkeys(found))


def compile_kernels() -> None:
    """Compile each kernel that is not yet on disk, so that the first survey need not."""
    kernels = find_kernels()
    with step("Compiling", len(kernels)) as advance:
        for one in kernels:
            one.compile()
            advance(1)
