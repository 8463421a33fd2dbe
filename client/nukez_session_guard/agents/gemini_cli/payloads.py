"""What Gemini CLI gives a hook."""

from ..hooks.payloads import PROMPT, TOOL_CALL, TURN_END, Payload


class GeminiPayload(Payload):
    moments = {"BeforeAgent": PROMPT, "AfterTool": TOOL_CALL, "AfterAgent": TURN_END}  # noqa: RUF012

    def last_message(self) -> str:
        return "" if self.fields.get("stop_hook_active") else self.text("prompt_response")


PAYLOAD = GeminiPayload
