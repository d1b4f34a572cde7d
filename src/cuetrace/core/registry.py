"""The classes that a package's files offer, so that adding one is adding a file."""

import pkgutil
from collections.abc import Collection, Iterator, Sequence
from importlib import import_module
from typing import Generic, TypeVar

Base = TypeVar("Base")
Member = TypeVar("Member")


class Registry(Generic[Base]):
    def __init__(self, package: str, first: Sequence[str] = (), last: Sequence[str] = ()) -> None:
        """`first` and `last` name, in order, the files whose place matters."""
        self._package, self._imported = package, False
        self._places = {f"{package}.{name}": n for n, name in enumerate(first, -len(first))}
        self._places |= {f"{package}.{name}": n for n, name in enumerate(last, 1)}
        self.members: list[type[Base]] = []

    def register(self, member: Member) -> Member:
        """A class decorator."""
        self.members.append(member)  # type: ignore[arg-type]
        return member

    def __iter__(self) -> Iterator[type[Base]]:
        return self.without(())

    def without(self, slow: Collection[str]) -> Iterator[type[Base]]:
        """Those files are not imported, if they have not been yet."""
        if not self._imported:
            for module in pkgutil.iter_modules(import_module(self._package).__path__):
                if module.name not in slow:
                    import_module(f"{self._package}.{module.name}")
            self._imported = not slow
        return iter(sorted(self.members, key=lambda one: self._places.get(one.__module__, 0)))
