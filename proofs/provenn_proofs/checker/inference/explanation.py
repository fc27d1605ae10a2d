"""The selected invariants and ranking functions, as lines that replace a loop's header."""

import ast

from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.context import format_site
from provenn_proofs.checker.inference import syntax
from provenn_proofs.checker.inference.proposals import LoopInfo
from provenn_proofs.checker.inference.search import Attempt

INDENT = "    "


def _format_header(loop: LoopInfo, uses_index: bool) -> str:
    if isinstance(node := loop.node, ast.While):
        return f"while {ast.unparse(node.test)}:"
    target, source = ast.unparse(node.target), ast.unparse(node.iter)
    if not (uses_index and loop.is_index_synthetic):
        return f"for {target[1:-1] if isinstance(node.target, ast.Tuple) else target} in {source}:"
    match node.target, node.iter:
        case ast.Name("_"), ast.Call(ast.Name("range"), [_]):
            return f"for {loop.index_name} in {source}:"
    return f"for {loop.index_name}, {target} in enumerate({source}):"


def _format_copy(loop: LoopInfo, name: str) -> str:
    """Return the suffix that copies a value when annotations are evaluated at run time."""
    if isinstance(loop.types[name], ty.ArrayType):
        return ".copy()"
    return "[:]" if name in loop.list_sequences() else ""


def _remove_generator_parentheses(source: str) -> str:
    """`ast.unparse` parenthesizes a generator expression that is the only argument of a call."""
    text, offsets = source.encode(), set[int]()
    for node in ast.walk(syntax.parse_expression(source)):
        match node:
            case ast.Call(_, [ast.GeneratorExp(col_offset=start, end_col_offset=int(end))], []) if (
                end != node.end_col_offset
            ):
                offsets |= {start, end - 1}
    return bytes(byte for offset, byte in enumerate(text) if offset not in offsets).decode()


def _format_loop(loop: LoopInfo, invariants: list[str], rank: str | None) -> str:
    names = {name for source in invariants for name in syntax.list_free_names(source)}
    lines = [
        f"{entry_name} = ghost(lambda: {name}{_format_copy(loop, name)})"
        for name, entry_name in loop.entry_names.items()
        if entry_name in names
    ]
    lines.append(_format_header(loop, loop.index_name in names))
    lines += [f"{INDENT}invariant(lambda: {_remove_generator_parentheses(source)})" for source in invariants]
    lines += [f"{INDENT}decreases(lambda: {rank})"] if rank else []
    site = format_site(loop.function.__code__, loop.node.lineno)
    return "\n".join(
        [
            f"{site}: inferred; to state it, replace the loop's header with:",
            *(INDENT + line for line in lines),
        ]
    )


def format_annotations(attempt: Attempt) -> list[str]:
    """Return a block of text for each loop that has an inferred annotation, in source order."""
    loops = dict.fromkeys([*attempt.invariants, *(loop for loop, rank in attempt.ranks.items() if rank)])
    return [
        _format_loop(loop, attempt.invariants.get(loop, []), attempt.ranks.get(loop))
        for loop in sorted(loops, key=lambda loop: loop.node.lineno)
    ]
