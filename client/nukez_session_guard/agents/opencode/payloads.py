"""What our plugin for OpenCode gives a hook. It keeps to the usual layout, but knows no transcript."""

import os

from ..hooks.payloads import Payload
from .folders import database_file


class OpenCodePayload(Payload):
    def transcript(self) -> str:
        session = self.text("session_id")
        return os.path.abspath(os.path.join(database_file(), session)) if session else super().transcript()

    def is_attended(self) -> bool:
        return not self.fields.get("headless")


PAYLOAD = OpenCodePayload
