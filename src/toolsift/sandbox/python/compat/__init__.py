"""Makes a script do in Monty what it would do in CPython, or fail with its line and a rewrite.

Nothing here approximates. What Monty lacks is compiled into what it has, or run by real CPython (`..library`), or
refused. An error that only Monty would raise passes every `except`, so that it cannot turn into a wrong answer. The one
liberty is a forgotten `await`. `tests/sandbox/test_differential.py` holds all this against CPython.

Start at `preparing`, which runs the passes that put a script in the terms of the `prelude`. `advice` says how to
rewrite the rest. As Monty grows, delete from here.
"""
