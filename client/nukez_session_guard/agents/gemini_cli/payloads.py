"""What Gemini CLI gives a hook."""

import os

from ..hooks.payloads import PROMPT, TOOL_CALL, TURN_END, Payload


class GeminiPayload(Payload):
    moments = {"BeforeAgent": PROMPT, "AfterTool": TOOL_CALL, "AfterAgent": TURN_END}  # noqa: RUF012

    def is_attended(self) -> bool:
        """Even `gemini -p` prints what a hook says, but with no terminal there is nobody to read it."""
        try:
            os.close(os.open("CON" if os.name == "nt" else "/dev/tty", os.O_WRONLY))
        except OSError:
            return False
        return True

    def last_message(self) -> str:
        return "" if self.fields.get("stop_hook_active") else self.text("prompt_response")


PAYLOAD = GeminiPayload
