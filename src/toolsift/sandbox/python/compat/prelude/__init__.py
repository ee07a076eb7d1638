"""Source that runs inside the sandbox, and is never imported. A script gets only the definitions that it needs.

The files share one namespace, and `stand_ins` reads them. `_a__b` stands in for `a.b`, `_builtins__b` for the built-in
`b`, and `_method__a` gets each call of a method `a`. The `_host_` functions are in `bridge.py`, and `_ATTRIBUTES` has
the names that CPython's types have. In the sandbox a leading `_` becomes `_ts_`, which a string has to spell out.

Monty cannot wait for the host from inside its own built-ins, which is where most special methods run too. So whatever
may reach a tool is iterated by code here, and what special methods commonly use is worked out here, not by CPython.
"""
