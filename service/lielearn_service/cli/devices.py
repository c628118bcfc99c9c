"""`devices`: list what can be recorded from."""

import json

from lielearn_service.cli.console import print_table, say
from lielearn_service.cli.options import Json
lazy from lielearn_service.files.capture import input_devices


def devices(as_json: Json = False) -> None:
    """List the sound cards that --device can record from."""
    found = input_devices()
    if as_json:
        print(json.dumps(found))
    elif found:
        print_table(found)
    else:
        say("No sound card with inputs was found.")
