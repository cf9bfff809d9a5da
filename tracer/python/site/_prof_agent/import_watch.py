from __future__ import annotations

import sys

TYPE_CHECKING = False  # Importing typing would take longer than all the rest.
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class ImportWatch:
    """Calls `action` once a module has been imported."""

    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self._name = name
        self._action = action

    def start(self) -> None:
        if self._name in sys.modules:
            self._action()
        else:
            sys.meta_path.insert(0, self)

    def stop(self) -> None:
        # A new list, since an import may be going through the old one.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None, /
    ) -> ModuleSpec | None:
        """A program may only be asking whether it is there, so this stays until it has run."""
        if name != self._name or self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                self._follow(spec)
                return spec
        return None

    def _follow(self, spec: ModuleSpec) -> None:
        """The loader keeps its type, and is as it was by the time the module runs."""
        own = getattr(spec.loader, "__dict__", None)
        if not isinstance(own, dict) or "exec_module" in own or spec.loader is None:
            return
        execute = spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            if module.__name__ != self._name:
                return execute(module)
            own.pop("exec_module", None)
            execute(module)
            if self in sys.meta_path:
                self.stop()
                self._action()
            return None

        own["exec_module"] = exec_module
