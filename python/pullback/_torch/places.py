"""Which of its places a module is called from, where it stands in several."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any


class _Children(dict[str, Any]):
    """A module's table of children, which tells when one is looked up by name."""

    looked_up: Callable[[str, Any], None]

    def __getitem__(self, name: str) -> Any:
        child = super().__getitem__(name)
        self.looked_up(name, child)
        return child


class Places:
    """Follows one run of a module. It alters the module, which must therefore be borrowed."""

    def __init__(self, root: Any) -> None:
        self.paths: defaultdict[Any, list[str]] = defaultdict(list)
        for path, part in root.named_modules(remove_duplicate=False):
            self.paths[part].append(path)
        self.calls: list[tuple[Any, str]] = []
        """Each module that has returned, with the path that it was called by."""
        self._open: list[str] = []
        self._near = ""
        self._latest = {part: paths[0] for part, paths in self.paths.items()}
        self._looked_up: defaultdict[Any, list[str]] = defaultdict(list)
        self._counts: Counter[str] = Counter()
        for part in self.paths:
            if any(len(self.paths.get(child, ())) > 1 for child in part.children()):
                self._watch_children(part)
            if part is not root:
                part.register_forward_pre_hook(self._enter)
                part.register_forward_hook(self._leave)

    def _watch_children(self, parent: Any) -> None:
        def looked_up(name: str, child: Any) -> None:
            self._near = f"{self._latest[parent]}.{name}".removeprefix(".")
            self._latest[child] = self._near
            if self._near not in self._looked_up[child]:
                self._looked_up[child].append(self._near)

        children = vars(parent)["_modules"] = _Children(parent._modules)
        children.looked_up = looked_up

    def _enter(self, part: Any, _arguments: Any) -> None:
        # In `a(b(x))`, what is looked up last is called first.
        waiting = self._looked_up[part]
        if waiting and _holds(self._open[-1] if self._open else "", waiting[-1]):
            path = waiting.pop()
        else:
            # A container is being run through, and calls each of its places in turn.
            path = min(
                self.paths[part], key=lambda path: (-self._nearness(path), self._counts[path])
            )
        self._counts[path] += 1
        self._near = self._latest[part] = path
        self._open.append(path)

    def _nearness(self, path: str) -> int:
        parent = path.rpartition(".")[0]
        return len(parent) if _holds(parent, self._near) else -1

    def _leave(self, part: Any, _arguments: Any, _result: Any) -> None:
        path = self._open.pop()
        self._near = path.rpartition(".")[0]
        self.calls.append((part, path))


def _holds(outer: str, inner: str) -> bool:
    return not outer or f"{inner}.".startswith(f"{outer}.")
