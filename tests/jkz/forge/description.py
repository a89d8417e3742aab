"""GitHub's published description of its API, which the stand-in checks its traffic against."""

import json

from jsonschema import Draft4Validator
from referencing import Registry
from referencing.jsonschema import DRAFT4

PLACEHOLDERS = {"string": "x", "integer": 1, "number": 1, "boolean": False}


class Description:
    """GitHub's OpenAPI 3.0 document, with its schemas turned into JSON Schema."""

    def __init__(self, file):
        def without_nullable(node):
            if node.get("nullable") is not True:
                return node
            return {"anyOf": [{"type": "null"}, {key: value for key, value in node.items() if key != "nullable"}]}

        self._document = json.loads(file.read_bytes().replace(b'"#/', b'"api#/'), object_hook=without_nullable)
        self._registry = Registry().with_resource("api", DRAFT4.create_resource(self._document))

    def resolve(self, node):
        while "$ref" in node:
            section, name = node["$ref"].split("/")[2:]
            node = self._document["components"][section][name]
        return node

    def operation(self, method, path):
        return self._document["paths"]["/repos/{owner}/{repo}" + path][method.lower()]

    def errors(self, schema, value):
        return [error.message[:300] for error in Draft4Validator(schema, registry=self._registry).iter_errors(value)]

    def request_errors(self, operation, values, body):
        known = {each["name"]: each for each in map(self.resolve, operation["parameters"])}
        errors = [f"{name} is no parameter" for name in values.keys() - known.keys()]
        for name in values.keys() & known.keys():
            is_number = known[name]["schema"].get("type") == "integer" and values[name].isdigit()
            errors += self.errors(known[name]["schema"], int(values[name]) if is_number else values[name])
        if "requestBody" not in operation:
            return errors if body is None else [*errors, "it takes no body"]
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        fields = {name for option in schema.get("oneOf", [schema]) for name in option.get("properties", ())}
        return errors + self.errors(schema, body) + [f"{name} is no field" for name in body.keys() - fields]

    def reply_schema(self, operation, status):
        """An operation does not list the errors that any request can get, so those take the common shape."""
        listed = operation["responses"].get(str(status))
        assert listed or status >= 300, f"{operation['operationId']} never answers {status}"
        content = self.resolve(listed).get("content") if listed else None
        return content["application/json"]["schema"] if content else {"$ref": "api#/components/schemas/basic-error"}

    def fill(self, schema, given=...):
        """What is given, with placeholders for all else that the schema requires."""
        schema = self.resolve(schema)
        if parts := [self.resolve(part) for part in schema.get("allOf", ())]:
            properties = {name: field for part in parts for name, field in part.get("properties", {}).items()}
            required = [name for part in parts for name in part.get("required", ())]
            schema = parts[0] | {"properties": properties, "required": required}
        if options := schema.get("anyOf") or schema.get("oneOf"):
            is_null = given is None or (given is ... and {"type": "null"} in options)
            return None if is_null else self.fill(options[-1], given)
        if schema.get("type") == "array":
            return [] if given is ... else [self.fill(schema["items"], each) for each in given]
        if schema.get("type") != "object":
            return schema.get("enum", [PLACEHOLDERS.get(schema.get("type"))])[0] if given is ... else given
        given = {} if given is ... else given
        fields = schema.get("properties", {})
        assert given.keys() <= fields.keys(), f"the description has no {given.keys() - fields.keys()}"
        return {name: self.fill(fields[name], given.get(name, ...)) for name in {*schema.get("required", ()), *given}}
