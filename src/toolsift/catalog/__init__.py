"""Tools as plain data, and pure functions on them: names, schemas, signatures, arguments and results."""
