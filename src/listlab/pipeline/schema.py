"""The config's JSON schema, for editors and the workflow catalog.

The settings classes do the checking, since they also convert values and explain mistakes.
"""

import json

from pydantic.json_schema import models_json_schema

from listlab.config.data import DatasetSettings
from listlab.config.study import Study
from listlab.data.formats.registry import FORMATS


def config_schema() -> str:
    definitions = models_json_schema([(Study, "validation"), (DatasetSettings, "validation")])[1][
        "$defs"
    ]
    definitions["DatasetSettings"]["properties"]["format"]["enum"] = list(FORMATS)
    study = definitions.pop("Study")
    study["properties"]["data"]["patternProperties"] = {
        pattern: {"$ref": "#/$defs/DatasetSettings"}
        for pattern in study["properties"]["data"]["patternProperties"]
    }
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **study,
        "$defs": definitions,
    }
    return json.dumps(schema, indent=1) + "\n"
