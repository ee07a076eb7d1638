"""An HTTP API as tools, from its OpenAPI or Swagger spec. Nothing here does I/O.

`references.bundle` reads a spec, and `conversion.convert` turns it into tool definitions and an `Api`. The `Api` is all
that a call needs: `request.build` makes an HTTP request of its arguments, and `response.result_of` a tool result of the
answer.
"""
