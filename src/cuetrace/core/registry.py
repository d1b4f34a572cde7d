"""The classes that a package's files offer, so that adding one is adding a file."""

import pkgutil
from collections.abc import Iterator, Sequence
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
        if not self._imported:
            for module in pkgutil.iter_modules(import_module(self._package).__path__):
                import_module(f"{self._package}.{module.name}")
            self._imported = True
        return iter(sorted(self.members, key=lambda one: self._places.get(one.__module__, 0)))
