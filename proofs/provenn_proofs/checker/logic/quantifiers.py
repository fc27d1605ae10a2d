"""Binding and substituting variables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import count
from zlib import crc32

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import BOOL, INT, Sort, Symbol, Term, and_, list_conjuncts, not_, or_
from provenn_proofs.checker.logic.triggers import mention_reads

_serial = count()


def create_fresh_variable(sort: Sort = INT) -> Term:
    """Return a variable that occurs in no other term."""
    return t.variable(f"t{next(_serial)}", sort)


def substitute(term: Term, replacements: Mapping[Term, Term]) -> Term:
    """Replace variables, or subterms that contain a variable."""
    affected = frozenset[Term]().union(*(key.variables for key in replacements))
    done = dict(replacements)

    def visit(node: Term) -> Term:
        if node.variables.isdisjoint(affected):
            return node
        if node not in done:
            if node.op == "forall":
                renamed = {old: create_fresh_variable(old.sort) for old in node.args[1:]}
                done[node] = forall(
                    list(renamed.values()), substitute(node.args[0], {**replacements, **renamed})
                )
            else:
                done[node] = t.rebuild_term(node, map(visit, node.args)) if node.args else node
        return done[node]

    return visit(term)


def open_quantifier(quantifier: Term) -> tuple[list[Term], Term]:
    """Return fresh variables, and the body of `quantifier` over them."""
    renamed = {old: create_fresh_variable(old.sort) for old in quantifier.args[1:]}
    return list(renamed.values()), substitute(quantifier.args[0], renamed)


def forall(variables: Sequence[Term], body: Term) -> Term:
    """Quantify in a form that suits E-matching. Formulas that differ only in names become one term."""
    used = tuple(variable for variable in variables if variable in body.variables)
    return _create_quantifier(used, body) if used else body


@t.memoize
def _create_quantifier(variables: tuple[Term, ...], body: Term) -> Term:
    if body.height:
        sides, core = _split_disjuncts(body)
        if core.op == "forall":
            inner, core = open_quantifier(core)
            return forall([*variables, *inner], or_(*sides, core))
        if core.op == "and":
            nested = [part for part in core.args if part.height]
            groups = [and_(*(part for part in core.args if not part.height)), *nested]
            return and_(*(forall(variables, or_(*sides, group)) for group in groups))
    for variable in variables:
        if (index := normalize_index_offset(variable, body)) is not variable:
            body = substitute(body, {variable: index})
    names = {
        old: t.variable(f"b{body.height}_{position}", old.sort) for position, old in enumerate(variables)
    }
    return t.create_term("forall", BOOL, substitute(body, names), *names.values())


def exists(variables: Sequence[Term], body: Term) -> Term:
    return not_(forall(variables, not_(body)))


def _split_disjuncts(body: Term) -> tuple[list[Term], Term]:
    """Read a body as `sides or core`, where the core alone holds quantifiers."""
    parts = body.args if body.op == "or" else (body,)
    return [part for part in parts if not part.height], or_(*(part for part in parts if part.height))


def normalize_index_offset(variable: Term, body: Term) -> Term:
    """Return a substitution for `variable` under which `a[start + variable]` becomes `a[variable]`."""
    indices = [
        arg
        for term in t.iter_subterms(body)
        if term.op == "apply"
        for arg in term.args
        if variable in arg.variables
    ]
    if variable not in indices:
        for index in indices:
            for sign in (1, -1) if index.op == "linear" and index.sort is variable.sort is INT else ():
                rest = t.combine_linear(INT, ((index, 1), (variable, -sign)))
                if variable not in rest.variables and rest.variables <= body.variables:
                    return t.combine_linear(INT, ((variable, sign), (rest, -sign)))
    return variable


def lift_parameters(
    terms: Iterable[Term], variables: Iterable[Term]
) -> tuple[tuple[Term, ...], dict[Term, Term]]:
    """Split terms into a pattern over the variables and the values of its numbered parameters."""
    kept, values = frozenset(variables), dict[Term, Term]()

    def split_constant_part(number: Term) -> tuple[list[tuple[Term, t.Number]], Term]:
        varying = [part for part in t.split_linear(number)[0] if not part[0].variables.isdisjoint(kept)]
        return varying, t.sub(number, t.combine_linear(number.sort, varying))

    def lift_relation(op: str, excess: Term) -> Term:
        varying, rest = split_constant_part(excess)
        if varying[0][1] < 0 and (op == "=0" or excess.sort is INT):
            return (
                lift_relation(op, t.neg(excess))
                if op == "=0"
                else not_(lift_relation(op, t.sub(t.ONE, excess)))
            )
        left = t.combine_linear(excess.sort, [(visit(atom), weight) for atom, weight in varying])
        return (t.eq if op == "=0" else t.le)(left, visit(t.neg(rest)))

    @cache
    def hash_shape(node: Term) -> int:
        """Return a hash that ignores parameters, so that their values do not decide the order of factors."""
        if node.variables.isdisjoint(kept):
            return 0
        parts = list(map(hash_shape, node.args))
        label = node.data.name if node.op == "apply" else node.op
        return crc32(f"{label}{parts if node.op == 'apply' else sorted(parts)}".encode())

    def visit(node: Term) -> Term:
        if node.variables.isdisjoint(kept):
            parameter = t.variable(f"p{len(values)}{node.sort.name[0]}", node.sort)
            values[parameter] = node
            return parameter
        if node.op == "forall":
            raise Unsupported("a quantifier inside a sum or an argument of a recursive function")
        if node.op == "linear":
            varying, rest = split_constant_part(node)
            lifted = [(visit(atom), weight) for atom, weight in varying]
            return t.combine_linear(node.sort, [*lifted, (visit(rest), 1)])
        if node.op in ("=0", "<=0"):
            return lift_relation(node.op, node.args[0])
        if node.op in ("*", "div", "mod", "ite"):  # constants stay, so that the pattern stays linear
            operands = sorted(node.args, key=hash_shape) if node.op == "*" else node.args
            return t.rebuild_term(node, [arg if arg.is_constant else visit(arg) for arg in operands])
        return t.rebuild_term(node, [visit(arg) for arg in node.args]) if node.args else node

    return tuple(visit(term) for term in terms), values


def split_goal(
    goal: Term, premises: tuple[Term, ...] = (), depth: int = 0
) -> Iterator[tuple[tuple[Term, ...], Term]]:
    """Split a goal into (premises, conclusion) pairs, with Skolem constants for its universal variables."""
    for part in list_conjuncts(goal):
        compound = [arg for arg in part.args if arg.op in ("and", "forall")] if part.op == "or" else []
        if part.op == "forall":
            names = {
                old: t.apply(Symbol(f"some{depth}_{position}", old.sort))
                for position, old in enumerate(part.args[1:])
            }
            yield from split_goal(substitute(part.args[0], names), premises, depth + 1)
        elif len(compound) == 1:
            others = not_(or_(*(arg for arg in part.args if arg is not compound[0])))
            # A read in one conjunct may be the trigger that the proof of another needs.
            hints = mention_reads(*(arg for arg in compound[0].args if not arg.height))
            yield from split_goal(compound[0], (*premises, *list_conjuncts(others), *hints), depth)
        elif part.op == "ite":
            test, if_true, if_false = part.args
            yield from split_goal(if_true, premises + list_conjuncts(test), depth)
            yield from split_goal(if_false, premises + list_conjuncts(not_(test)), depth)
        else:
            yield premises, part
