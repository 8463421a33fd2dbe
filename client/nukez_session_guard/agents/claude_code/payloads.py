"""What Claude Code gives a hook."""

import os

from ..hooks.payloads import TOOL_CALL, Payload


class ClaudeCodePayload(Payload):
    moments = {"PostToolUseFailure": TOOL_CALL}  # noqa: RUF012

    def is_foreign(self) -> bool:
        return "cursor_version" in self.fields  # Cursor runs the hooks in Claude Code's settings too

    def is_attended(self) -> bool:
        # `claude -p` is sdk-cli. The SDKs are sdk-ts and sdk-py.
        return not os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk-")


PAYLOAD = ClaudeCodePayload
