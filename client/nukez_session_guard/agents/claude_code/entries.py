"""The parts of a transcript entry that we use. The decoder passes over the rest without building it."""

import json
import re
from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw, Struct

_MOST_REPAIRS = 100
_NO_ZONE = re.compile(r"[\d-]+T[\d:.]+")
_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")

Count = Annotated[int, Meta(ge=0, lt=1 << 32)]


class ToolInput(Struct, gc=False):
    # Any tool may use these names for anything.
    file_path: Any = None
    notebook_path: Any = None
    command: Any = None


class Block(Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: ToolInput | None = None
    tool_use_id: str = ""
    is_error: bool | None = None
    content: Raw = Raw()


class Tokens(Struct, gc=False):
    input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    output_tokens: Count = 0


class Message(Struct, gc=False):
    id: str = ""
    model: str | None = None
    content: list[Block] | str | None = None
    usage: Tokens | None = None


class Attachment(Struct, gc=False):
    type: str = ""
    filename: str | None = None


class Relayed(Struct, gc=False):
    """A subagent's entry, as its parent's `progress` entry repeats it."""

    message: Message | None = None


class Progress(Struct, gc=False):
    message: Relayed | str | None = None


class Entry(Struct, gc=False, rename="camel"):
    type: str = ""
    uuid: str = ""
    session_id: str = ""
    timestamp: Annotated[datetime, Meta(tz=True)] | None = None
    cwd: str = ""
    version: str = ""
    entrypoint: str = ""
    permission_mode: str = ""
    effort: Any = None
    is_sidechain: bool = False
    forked_from: Raw = Raw()
    message: Message | None = None
    tool_use_result: Raw = Raw()
    attachment: Attachment | None = None
    data: Progress | None = None

    @property
    def is_claude_code(self) -> bool:
        if self.type in ("user", "assistant") and self.message:
            return True
        return self.type in ("summary", "file-history-snapshot") or bool(self.type and self.session_id)


DECODER = msgspec.json.Decoder(Entry)


def conform(value: object) -> Entry:
    """Make an entry of JSON that the decoder refused, without its lone surrogates and fields of other types.

    The format is not documented and changes, and one odd field must not cost the call beside it.
    """
    if isinstance(value, dict) and _NO_ZONE.fullmatch(str(value.get("timestamp"))):
        value["timestamp"] += "Z"
    for _ in range(_MOST_REPAIRS):
        try:
            return DECODER.decode(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        except msgspec.ValidationError as error:
            _drop(value, str(error).partition(" - at `$")[2])
    raise ValueError("too little of this entry is as expected")


def _drop(value: Any, location: str) -> None:
    """Remove what stands at a location such as `.message.content[0]`."""
    steps = [name or int(index) for name, index in _STEP.findall(location)]
    if not steps:
        raise ValueError("an entry is a JSON object")
    for step in steps[:-1]:
        value = value[step]
    del value[steps[-1]]
