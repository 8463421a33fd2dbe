"""The parts of a transcript entry that we use. The decoder passes over the rest without building it."""

from typing import Any

from msgspec import Raw, Struct

from ..decoding import Count, Moment


class ToolInput(Struct, gc=False):
    # Any tool may use these names for anything.
    file_path: Any = None
    notebook_path: Any = None
    command: Any = None
    path: Any = None
    paths: Any = None
    relative_path: Any = None
    include_body: Any = None
    mode: Any = None
    repo: Any = None
    dryRun: Any = None


class Block(Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: ToolInput | None = None
    tool_use_id: str = ""
    is_error: bool | None = None
    content: Raw = Raw()
    thinking: Raw = Raw()
    signature: Raw = Raw()


class CacheWrites(Struct, gc=False):
    ephemeral_1h_input_tokens: Count = 0


class ServerTools(Struct, gc=False):
    web_search_requests: Count = 0


class Used(Struct, gc=False):
    input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    output_tokens: Count = 0
    cache_creation: CacheWrites | None = None
    server_tool_use: ServerTools | None = None
    speed: str | None = None


class Message(Struct, gc=False):
    id: str = ""
    model: str | None = None
    content: list[Block] | str | None = None
    usage: Used | None = None


class Attachment(Struct, gc=False, rename="camel"):
    type: str = ""
    filename: str | None = None
    # Each kind of attachment may use these names for anything.
    files: Raw = Raw()
    names: Raw = Raw()
    added_names: Raw = Raw()
    pending_mcp_servers: Raw = Raw()
    failed_mcp_servers: Raw = Raw()
    needs_auth_mcp_servers: Raw = Raw()


class Relayed(Struct, gc=False):
    """A subagent's entry, as its parent's `progress` entry repeats it."""

    message: Message | None = None


class Progress(Struct, gc=False):
    message: Relayed | str | None = None


class Permission(Struct, gc=False):
    decision: str = ""


class Entry(Struct, gc=False, rename="camel"):
    type: str = ""
    uuid: str = ""
    timestamp: Moment | None = None
    cwd: str = ""
    version: str = ""
    entrypoint: str = ""
    permission_mode: str = ""
    effort: Any = None
    is_sidechain: bool = False
    agent_id: str = ""
    requested_model: str | None = None
    subtype: str = ""
    original_model: str | None = None
    fallback_model: str | None = None
    trigger: str | None = None
    model_usage: Raw = Raw()
    message: Message | None = None
    tool_use_result: Raw = Raw()
    tool_denial_kind: Any = None
    tool_denial_by_person: Any = None
    tool_call_ended: Any = None
    permission_decision: Permission | None = None
    attachment: Attachment | None = None
    data: Progress | None = None


class Opening(Struct, gc=False, rename="camel"):
    """What a file's first entries say of its session. In `Entry`, these fields would slow every line."""

    type: str = ""
    session_id: str = ""
    timestamp: Moment | None = None
    forked_from: Raw = Raw()
    request_session_id: str | None = None  # on a copied reply, the session that it was given in
    message: Message | None = None

    @property
    def is_claude_code(self) -> bool:
        if self.type in ("user", "assistant") and self.message:
            return True
        return self.type in ("summary", "file-history-snapshot") or bool(self.type and self.session_id)
