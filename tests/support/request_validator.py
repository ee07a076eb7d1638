"""Check HTTP requests against a spec with libraries that share no code with toolsift.

openapi-core reads OpenAPI 3, and bravado-core Swagger 2. They run in .tools/openapi-validators, since their own
dependencies would slow the start of every other program. The argument is the spec. Stdin has
the requests, and stdout gets the complaint about each, if any.
"""

import base64
import io
import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote, urlencode

import yaml
from werkzeug.test import EnvironBuilder
from werkzeug.wrappers import Request


def received(sent):
    """As a server's framework parses it."""
    path, _, query = sent["target"].partition("?")
    data = io.BytesIO(base64.b64decode(sent["body"]))
    builder = EnvironBuilder(
        path, method=sent["method"], query_string=query, headers=sent["headers"], input_stream=data
    )
    return Request(builder.get_environ())


def deep_object(explode, name, schema_type, location):
    """openapi-core reads one level of objects, which is all that OpenAPI defines. A port of Express's qs reads any."""
    import qs_codec

    return qs_codec.decode(urlencode(list(location.items())), qs_codec.DecodeOptions(depth=20))[name]


def openapi_3(document):
    from openapi_core import Config, OpenAPI
    from openapi_core.contrib.werkzeug import WerkzeugOpenAPIRequest
    from openapi_core.deserializing.styles import style_deserializers

    style_deserializers["deepObject"] = deep_object
    document["servers"] = [{"url": "/"}]
    for item in document["paths"].values():
        for operation in item.values():
            if isinstance(operation, dict):
                operation.pop("servers", None)
    api = OpenAPI.from_dict(document, Config(spec_validator_cls=None))
    return lambda sent: api.validate_request(WerkzeugOpenAPIRequest(received(sent)))


def swagger_2(document):
    from bravado_core.operation import Operation
    from bravado_core.request import unmarshal_request
    from bravado_core.spec import Spec

    spec = Spec.from_dict(document, config={"validate_swagger_spec": False, "use_models": False})

    def check(sent):
        request, template, method = received(sent), sent["template"], sent["method"].lower()
        pattern = re.sub(r"\\\{(.+?)\\\}", r"(?P<\1>[^/]+)", re.escape(template))
        path = {
            name: unquote(text)
            for name, text in re.fullmatch(pattern, sent["target"].split("?")[0]).groupdict().items()
        }
        operation = Operation.from_spec(spec, template, method, document["paths"][template][method])
        if request.content_length and "*/*" not in operation.consumes:
            assert request.mimetype in operation.consumes, f"it does not consume {request.mimetype}"
        parts = {"query": request.args, "form": request.form, "headers": request.headers, "files": request.files}
        unmarshal_request(SimpleNamespace(path=path, json=lambda: json.loads(request.get_data()), **parts), operation)

    return check


def main():
    text = Path(sys.argv[1]).read_bytes()
    document = json.loads(text) if sys.argv[1].endswith(".json") else yaml.load(text, yaml.CSafeLoader)
    check, complaints = (swagger_2 if "swagger" in document else openapi_3)(document), []
    for sent in json.load(sys.stdin):
        try:
            check(sent)
            complaints.append("")
        except Exception as error:
            complaints.append(f"{error!r:.300} {error.__cause__!r:.1000}")
    json.dump(complaints, sys.stdout)


if __name__ == "__main__":
    main()
