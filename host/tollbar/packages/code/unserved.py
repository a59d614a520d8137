"""Finds the decorated functions of a package that the host would otherwise never see."""

import sys
from collections.abc import Collection, Iterator
from types import ModuleType

from tollbar.packages.code import callables
from tollbar.packages.package import Fault
from tollbar_sdk.declarations import Declaration


def unserved(module: ModuleType, served: Collection[Declaration]) -> Iterator[Fault]:
    functions = {id(callables.layers(each.function)[-1]) for each in served}
    inside = f"{module.__name__}."
    others = [each for name, each in list(sys.modules.items()) if name.startswith(inside)]
    for home in (module, *others):
        for name, declaration, fix in _declarations(home):
            if id(inner := callables.layers(declaration.function)[-1]) in functions:
                continue
            functions.add(id(inner))
            file, line = callables.place_of(declaration.function) or (home.__name__, None)
            cause = f"the {declaration.kind} `{name}` is not served"
            yield Fault(file=file, line=line, cause=cause, fix=fix, level="warning")


def _declarations(module: ModuleType) -> Iterator[tuple[str, Declaration, str]]:
    for name, value in list(vars(module).items()):
        if type(value) is Declaration:
            fix = f"write `from {module.__name__} import {name}` in the entry point's module"
            yield name, value, fix
        elif issubclass(type(value), type) and value.__module__ == module.__name__:
            for attribute, member in vars(value).items():
                member = member.__func__ if type(member) in (staticmethod, classmethod) else member
                if type(member) is Declaration:
                    fix = (
                        "decorate the method of an instance, at the top of the entry point's "
                        f"module: `{attribute} = {member.kind}({name}().{attribute})`"
                    )
                    yield f"{name}.{attribute}", member, fix
