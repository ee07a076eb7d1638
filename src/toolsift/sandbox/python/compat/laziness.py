"""Monty runs a generator expression to its end at once, which would make calls that Python never reaches."""

import ast

from toolsift.sandbox.python.compat.parsing import expression


def stopping_early(consumer: str, generator: ast.GeneratorExp) -> ast.ListComp:
    """Its items up to the one that decides `any`, `all` or `next`. Nothing is worked out for the others."""
    first = generator.generators[0]
    start = ast.List([ast.Tuple([ast.List([], ast.Load()), first.iter], ast.Load())], ast.Load())
    first.iter = expression("_items")
    for loop in generator.generators:
        loop.ifs.insert(0, expression("not _decided"))
    item = ast.Call(expression("_deciding"), [expression("_decided"), ast.Constant(consumer), generator.elt], [])
    return ast.ListComp(item, [ast.comprehension(expression("_decided, _items"), start, [], 0), *generator.generators])


def item_by_item(loop: ast.For, generator: ast.GeneratorExp) -> ast.For:
    """A loop over a generator expression with one `for`, whose items are worked out as the loop reaches them."""
    (only,) = generator.generators
    loop.iter, only.iter = only.iter, expression("[_next_item]")
    steps: list[ast.stmt] = [
        ast.Assign([expression("_kept")], ast.ListComp(generator.elt, [only])),
        ast.If(expression("not _kept"), [ast.copy_location(ast.Continue(), loop)], []),
        ast.Assign([loop.target], expression("_kept[0]")),
    ]
    loop.target = expression("_next_item")
    loop.body[:0] = [ast.copy_location(step, loop) for step in steps]
    return loop
