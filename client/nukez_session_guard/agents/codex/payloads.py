"""What Codex gives a hook."""

from ..hooks.payloads import TOOL_CALL, Payload, Reply

_OPENING_BYTES = 4096


class CodexPayload(Payload):
    moments = {"PreToolUse": TOOL_CALL}  # noqa: RUF012

    def is_attended(self) -> bool:
        """The transcript's first line says whether `codex exec` began the session."""
        try:
            with open(self.transcript(), "rb") as file:
                return b'"source":"exec"' not in file.readline(_OPENING_BYTES)
        except OSError:
            return True

    def halt(self, reason: str) -> Reply:
        """No hook can end a turn of Codex's. So each further call is refused, and so is the next prompt."""
        if self.event == "PreToolUse":
            return self.refuse_call(reason)
        # After a call, halting would only take the call's result away from the model.
        return {} if self.event == "PostToolUse" else super().halt(reason)


PAYLOAD = CodexPayload
