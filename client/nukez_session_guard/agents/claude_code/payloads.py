"""What Claude Code gives a hook."""

import os

from ..hooks.payloads import TOOL_CALL, Payload, Reply


class ClaudeCodePayload(Payload):
    moments = {"PreToolUse": TOOL_CALL, "PostToolUseFailure": TOOL_CALL}  # noqa: RUF012

    def is_foreign(self) -> bool:
        return "cursor_version" in self.fields  # Cursor runs the hooks in Claude Code's settings too

    def is_attended(self) -> bool:
        # `claude -p` is sdk-cli. The SDKs are sdk-ts and sdk-py.
        return not os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk-")

    def halt(self, reason: str) -> Reply:
        """Claude Code won't halt after a call that failed, so the pause is held before the next call.

        That call would still run if it were not refused as well.
        """
        return super().halt(reason) | (self.refuse_call(reason) if self.event == "PreToolUse" else {})


PAYLOAD = ClaudeCodePayload
