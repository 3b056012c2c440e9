"""Find what the user's code refers to, from its instructions."""

import dis
from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from types import CodeType
from typing import Any, NamedTuple

_NAME_LOADS = ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_ATTR", "LOAD_FAST")
_GROWING_METHODS = ("append", "add", "extend")
_TALLY_TYPES = (int, float, list, set, dict, deque)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _operations(code: CodeType) -> list[dis.Instruction]:
    """Return the instructions without the prefixes that only widen an argument."""
    return [i for i in _instructions(code) if i.opname != "EXTENDED_ARG"]


def names_used(code: CodeType, *operations: str) -> list[str]:
    """Return the names on which `code`, or code within it, does these operations."""
    return sorted({i.argval for i in _instructions(code) if i.opname in operations})


def handed_on(code: CodeType) -> set[str]:
    """Return the variables that `code` uses whole, and not just for an attribute."""
    return {
        load.argval
        for load, use in pairwise(_operations(code))
        if load.opname in ("LOAD_GLOBAL", "LOAD_DEREF") and use.opname != "LOAD_ATTR"
    }


def set_on_self(code: CodeType) -> set[str]:
    """Return the attributes that `code` gives an instance: `self.x = y`."""
    return {
        use.argval
        for load, use in pairwise(_operations(code))
        if load.argval == "self" and use.opname == "STORE_ATTR"
    }


def also_set_on_self(code: CodeType, numbers: set[str]) -> set[str]:
    """Return those that `set_on_self` misses, and with it releases up to 0.2.5.

    It misses `self.x = y` where Python loads `y` and `self` in one instruction, and
    `self.x += y`. That sets only `numbers`: a list it changes in place.
    """
    steps, names = _operations(code), set()
    for load, use, then in zip(steps, steps[1:], steps[2:], strict=False):
        is_fused = load.opname.count("_FAST") == 2
        if (load.argval[1] if is_fused else load.argval) != "self":
            continue
        if is_fused and use.opname == "STORE_ATTR":
            names.add(use.argval)
        elif (use.opname, then.opname) == ("COPY", "LOAD_ATTR"):
            names |= numbers & {then.argval}
    return names


def constants(code: CodeType) -> list[Any]:
    """Return the constants that `code`, or code within it, loads."""
    return [i.argval for i in _instructions(code) if i.opname == "LOAD_CONST"]


def imports(code: CodeType) -> list[str]:
    """Return what `code` may import as modules, with the dots of a relative import."""
    names: set[str] = set()
    instructions = _operations(code)
    for position, instruction in enumerate(instructions):
        if instruction.opname == "IMPORT_NAME":
            level, members = (i.argval for i in instructions[position - 2 : position])
            module = "." * level + instruction.argval
            parent = f"{module}." if instruction.argval else module
            names.update([module], (parent + member for member in members or ()))
    return sorted(names)


class Tallies(NamedTuple):
    """The names that code counts with or logs to: `x += 1`, `y.x.append(z)`.

    What they hold is the trace of earlier runs, and no part of the code.
    """

    variables: set[str]
    attributes: set[str]


def tallies(code: CodeType) -> Tallies:
    """Return the tallies of `code`, and of the code within it."""
    found: set[str] = set()
    loads: list[dis.Instruction] = []
    changed: list[dis.Instruction] = []
    previous = ""
    for instruction in _instructions(code):
        operation, name = instruction.opname, instruction.argval
        if operation == "STORE_GLOBAL" or (
            operation == "STORE_DEREF" and name in code.co_freevars
        ):
            found.add(name)
        elif operation in ("STORE_ATTR", "STORE_SUBSCR") and previous == "SWAP":
            # An augmented assignment. Its target is what was loaded from its start on.
            path = [i for i in loads if _start(i) == _start(instruction)]
            if path and not (operation == "STORE_ATTR" and path[0].argval == "self"):
                changed.append(path[-1])
        elif operation in _NAME_LOADS:
            if name in _GROWING_METHODS and previous in _NAME_LOADS:
                changed.append(loads[-1])
            loads.append(instruction)
        previous = operation
    # A local variable is no tally, and may share its name with a class's attribute.
    local = {*code.co_varnames, *code.co_cellvars}
    found |= {
        load.argval
        for load in changed
        if load.opname == "LOAD_GLOBAL"
        or (load.opname == "LOAD_DEREF" and load.argval not in local)
    }
    return Tallies(found, {i.argval for i in changed if i.opname == "LOAD_ATTR"})


def without_tallies(variables: dict[str, Any], names: set[str]) -> dict[str, Any]:
    """Drop the variables that have one of these names and could be a tally."""
    return {
        name: value
        for name, value in variables.items()
        if not (name in names and isinstance(value, _TALLY_TYPES))
    }


def _start(instruction: dis.Instruction) -> Any:
    positions = instruction.positions
    return positions and (positions.lineno, positions.col_offset)
