"""Makes Python as models write it fit the subset that Monty runs.

`parsing` reads a script, `awaiting` finds the calls that lack an `await`, `classes`, `generators` and `rewriting`
replace what Monty lacks with the stand-ins in the prelude, and `advice` says how to rewrite the rest. As Monty grows,
delete from here.
"""
