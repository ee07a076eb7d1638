"""Five public specs. Their requests are only built, never sent."""

import base64
import json
import subprocess

import pytest
from support.helpers import ROOT, require, shared
from support.specs import REAL, real

from toolsift.catalog.schema import alternatives, parameters, types_of
from toolsift.catalog.validation import Checker
from toolsift.openapi import credentials, request

VALIDATORS = ROOT / ".tools" / "openapi-validators" / "bin" / "python"
BY_FORMAT = {"date-time": "2024-01-02T03:04:05Z", "date": "2024-01-02", "uri": "https://a.test/", "byte": "YQ=="}
PATTERNED = ("a" * 40, "first", "top", "pkg:a", "refs/heads/a", "ssh-rsa a", "v1")
# The operations with a request that is refused, by words of the complaint.
EXCEPTIONS = {
    "github.json": {
        # The spec marks a path parameter readOnly, so the validator takes no value for it.
        "Tried to write read-only property": """code-scanning/get-alert code-scanning/update-alert
            code-scanning/list-alert-instances secret-scanning/get-alert secret-scanning/update-alert
            secret-scanning/list-locations-for-alert""",
        # All arguments at once mix the shapes of a oneOf.
        "InvalidRequestBody": "projects/create-card codespaces/create-for-authenticated-user",
        # The validator does not decode a raw body.
        "is not of type 'string'": "repos/upload-release-asset",
    },
    "stripe.yaml": {
        # The validator leaves the numbers and booleans in a form's dictionary as text.
        "'currency_options': {'key'": """PostCoupons PostCouponsCoupon PostPrices PostPricesPrice PostPromotionCodes
            PostPromotionCodesPromotionCode PostShippingRatesShippingRateToken""",
    },
    # The spec allows only strings, and of those only the numbers 0 to 5.
    "tmdb.json": {"is not one of [0, 1, 2, 3, 4, 5]": "GET_discover-tv"},
}


@pytest.mark.parametrize("name", REAL)
def test_every_operation_becomes_a_tool(name):
    result = real(name)
    assert len({tool["name"] for tool in result.tools}) == len(result.api.operations) == REAL[name]
    assert result.warnings == []


def sample(schema, root, depth):
    """A value that fits, with every optional part too down to `depth`."""
    shape = next(shape for shape in alternatives(schema, root) if types_of(shape) != {"null"})
    kinds = types_of(shape)
    if "enum" in shape:
        return next((value for value in shape["enum"] if value), shape["enum"][0])
    if "base64" in shape.get("properties", {}):
        return {"filename": "a.txt", "text": "a"}
    if "object" in kinds or "properties" in shape:
        wanted = [p for p in parameters(shape, root) if p.required or depth > 0]
        value = {p.name: sample(p.schema, root, depth - 1) for p in wanted[: shape.get("maxProperties")]}
        if value or shape.get("additionalProperties") is False or shape.get("properties"):
            return value or {
                p.name: sample(p.schema, root, depth - 1) for p in parameters(shape, root)[:1] if depth > -4
            }
        return {"key": sample(shape.get("additionalProperties"), root, depth - 1)}
    if "array" in kinds:
        return [sample(shape.get("items"), root, depth - 1)] * shape.get("minItems", 1) or [
            sample(shape.get("items"), root, -9)
        ]
    if kinds & {"integer", "number"} and "string" not in kinds:
        return max(shape.get("minimum", 1), 1)
    if "boolean" in kinds:
        return True
    if "pattern" in shape:
        return next(text for text in PATTERNED if Checker(shape).accepts(text))
    return BY_FORMAT.get(shape.get("format"), "a b&é".ljust(shape.get("minLength", 0), "a")[: shape.get("maxLength")])


def wire_form(api, tool, depth):
    own, schema = api.operations[tool["name"]], tool["inputSchema"]
    wanted = parameters(alternatives(schema, schema)[0], schema)
    arguments = {p.name: sample(p.schema, schema, depth - 1) for p in wanted if p.required or depth}
    keys = [credentials.placed(api.schemes[name], "key") for name in credentials.chosen(own, api.schemes)]
    sent = request.build(own, arguments, "http://api.test", {}, keys)
    return {
        "method": sent.method,
        "template": own.path,
        "target": sent.url.raw_path.decode(),
        "headers": dict(sent.headers),
        "body": base64.b64encode(sent.content).decode(),
    }


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", REAL)
def test_an_independent_validator_accepts_every_request(name):
    """Each operation is tried with its required arguments alone, and with all of them."""
    require(VALIDATORS.exists(), "the validators in .tools/openapi-validators")
    result = real(name)
    cases = {json.dumps(wire_form(result.api, tool, depth)): tool["name"] for depth in (0, 1) for tool in result.tools}
    command = [VALIDATORS, ROOT / "tests" / "support" / "request_validator.py", shared(f"openapi/{name}")]
    done = subprocess.run(command, input=f"[{','.join(cases)}]", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    refused = {tool: why for tool, why in zip(cases.values(), json.loads(done.stdout), strict=True) if why}
    expected = {tool: words for words, tools in EXCEPTIONS.get(name, {}).items() for tool in tools.split()}
    assert refused.keys() == expected.keys(), refused
    assert all(expected[tool] in why for tool, why in refused.items()), refused
