"""The classes that a package's files offer, so that adding one is adding a file."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from typing import ClassVar, Generic, Protocol, TypeVar


class Ordered(Protocol):
    order: ClassVar[int]


Base = TypeVar("Base", bound=Ordered)
Member = TypeVar("Member")


class Registry(Generic[Base]):
    def __init__(self, package: str) -> None:
        self._package, self._imported = package, False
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
        return iter(sorted(self.members, key=lambda member: member.order))
