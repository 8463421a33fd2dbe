"""Small sessions of the agents besides Claude Code, each saved where that agent keeps it.

All have the same methods, so that one test can show that a count means the same for each.
"""

import json
import os
import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from .transcripts import MARCH


def save_lines(path, entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    return path


class Session:
    """Each entry comes a second after the one before. Every reply has 100 tokens in and 10 out."""

    def __init__(self, cwd="/work/shop", start=MARCH, version="1.0.0", parent=None):
        self.cwd, self.start, self.time, self.version, self.parent = cwd, start, start, version, parent
        self.id, self.model, self.entries = self.new_id(), "model-a", []

    def new_id(self):
        """It begins with the time, as Codex's do."""
        return str(uuid.UUID(int=int(self.time * 1000) << 80 | uuid.uuid4().int >> 48))

    def tick(self):
        self.time += 1
        return iso(self.time)

    def work(self, reads, edits):
        for number in range(reads):
            self.read(f"{number}.py")
        for number in range(edits):
            self.edit(f"{number % reads}.py")
        return self


def iso(time):
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Codex(Session):
    name = "codex"

    def add(self, kind, **payload):
        self.entries.append({"timestamp": self.tick(), "type": kind, "payload": payload})

    def call(self, name, output, event=None, **arguments):
        call = f"call_{uuid.uuid4().hex}"
        self.add(
            "response_item", type="function_call", name=name, call_id=call, arguments=json.dumps(arguments)
        )
        if event:
            self.add("event_msg", call_id=call, **event)
        self.add("response_item", type="function_call_output", call_id=call, output=output)

    def shell(self, command, status=0):
        self.call("exec_command", f"Process exited with code {status}\nOutput:\n", cmd=command)

    def read(self, path):
        self.shell(f"cat {path}")

    def edit(self, path, output="Success. Updated the following files:"):
        self.call("apply_patch", output, input=f"*** Begin Patch\n*** Update File: {path}\n*** End Patch")

    def failed_edit(self, path):
        self.edit(path, "apply_patch verification failed")

    def rejected_edit(self, path):
        self.edit(path, "patch rejected by user")

    def unknown_edit(self, path):
        changes = {f"{self.cwd}/{path}": {"type": "update"}}
        self.call("rewrite", "done", file=path)
        self.add("event_msg", type="patch_apply_end", call_id="inner", success=True, changes=changes)

    def say(self, text, reasoning=0):
        self.add("turn_context", cwd=self.cwd, model=self.model)
        self.add("response_item", type="message", role="assistant", content=[{"text": text}])
        usage = {"input_tokens": 100, "output_tokens": 10, "reasoning_output_tokens": reasoning}
        self.add("token_usage_record", response_id=self.new_id(), usage=usage)

    def interrupt(self):
        self.add("event_msg", type="turn_aborted", reason="interrupted")

    def save(self, **meta):
        meta = {"id": self.id, "cwd": self.cwd, "cli_version": self.version, **meta}
        if self.parent:
            meta["source"] = {"subagent": {"thread_spawn": {"parent_thread_id": self.parent.id}}}
        folder = Path(os.environ["CODEX_HOME"], "sessions", *iso(self.start)[:10].split("-"))
        first = {"timestamp": iso(self.start), "type": "session_meta", "payload": meta}
        return save_lines(folder / f"rollout-{self.id}.jsonl", [first, *self.entries])


class Gemini(Session):
    name = "gemini-cli"

    def add(self, kind, **fields):
        self.entries.append({"id": self.new_id(), "timestamp": self.tick(), "type": kind, **fields})

    def call(self, name, status=None, response=None, display=None, **arguments):
        """The message is written twice, as Gemini CLI does: before the call, and after it."""
        made = {"id": f"{name}_0", "name": name, "args": arguments}
        self.add("gemini", toolCalls=[made | {"status": "scheduled"}])
        result = [{"functionResponse": {"response": response or {"output": ""}}}]
        ended = made | {"status": status or "success", "result": result, "resultDisplay": display}
        self.entries.append(self.entries[-1] | {"toolCalls": [ended]})

    def shell(self, command, status=0):
        self.call("run_shell_command", response={"output": f"Exit Code: {status}"}, command=command)

    def read(self, path):
        self.call("read_file", file_path=path)

    def edit(self, path):
        self.call("replace", display={"fileDiff": "x"}, file_path=path)

    def failed_edit(self, path):
        self.call("replace", "error", {"error": "no match"}, file_path=path)

    def rejected_edit(self, path):
        self.call("replace", "cancelled", {"error": "User denied execution."}, file_path=path)

    def unknown_edit(self, path):
        self.call("rewrite", display={"fileDiff": "x"}, file=path)

    def say(self, text, reasoning=0):
        tokens = {"input": 100, "output": 10 - reasoning, "thoughts": reasoning}
        self.add("gemini", content=text, model=self.model, tokens=tokens)

    def interrupt(self):
        self.add("info", content="Request cancelled.")

    def save(self, as_document=False):
        chats = Path(os.environ["GEMINI_CLI_HOME"], ".gemini/tmp/shop/chats")
        folder = chats / self.parent.id if self.parent else chats
        header = {"sessionId": self.id, "projectHash": "0" * 64, "startTime": iso(self.start)}
        kind = {"kind": "subagent" if self.parent else "main"}
        if as_document:
            header |= {"messages": list({each["id"]: each for each in self.entries}.values())}
        path = folder / f"session-{self.id}.{'json' if as_document else 'jsonl'}"
        save_lines(path, [header | kind, *([] if as_document else self.entries)])
        (chats.parent / ".project_root").write_text(self.cwd)
        return path


class OpenCode(Session):
    name = "opencode"

    def new_id(self):
        return f"ses_{super().new_id()}"

    def add(self, *parts, **info):
        self.tick()
        times = {"created": int(self.time * 1000), "completed": int(self.time * 1000) + 1}
        info = {"role": "assistant", "time": times, "modelID": self.model, **info}
        self.entries.append({"info": info, "parts": list(parts)})

    def call(self, tool, error=None, metadata=None, changed=(), **arguments):
        state = {"status": "error", "error": error} if error else {"status": "completed"}
        state |= {"input": arguments, "metadata": metadata or {}}
        patches = [{"type": "patch", "files": [f"{self.cwd}/{path}" for path in changed]}] if changed else []
        self.add({"type": "tool", "tool": tool, "callID": uuid.uuid4().hex, "state": state}, *patches)

    def shell(self, command, status=0, changed=()):
        self.call("bash", metadata={"exit": status}, changed=changed, command=command)

    def read(self, path):
        self.call("read", filePath=path)

    def edit(self, path):
        self.call("edit", metadata={"diff": "x"}, changed=[path], filePath=path)

    def failed_edit(self, path):
        self.call("edit", "oldString not found", filePath=path)

    def rejected_edit(self, path):
        self.call("edit", "The user rejected permission to use this tool", filePath=path)

    def unknown_edit(self, path):
        self.call("str_replace", metadata={"diff": "x"}, changed=[path], file=path)

    def say(self, text, reasoning=0):
        tokens = {"input": 40, "cache": {"read": 60}, "output": 10 - reasoning, "reasoning": reasoning}
        self.add({"type": "text", "text": text}, tokens=tokens)

    def interrupt(self):
        self.add(error={"name": "MessageAbortedError"})

    def info(self):
        info = {"id": self.id, "directory": self.cwd, "version": self.version}
        return info | {
            "parentID": self.parent and self.parent.id,
            "time": {"created": int(self.start * 1000)},
        }

    def export(self, folder):
        return save_lines(folder / f"{self.id}.json", [{"info": self.info(), "messages": self.entries}])

    def save_as_files(self):
        """As before version 1.2."""
        storage = Path.home() / ".local/share/opencode/storage"
        for number, message in enumerate(self.entries):
            name = f"msg_{number:04}{self.id}"
            save_lines(storage / "message" / self.id / f"{name}.json", [message["info"]])
            for place, part in enumerate(message["parts"]):
                save_lines(storage / "part" / name / f"prt_{place}.json", [part])
        return save_lines(storage / "session/project" / f"{self.id}.json", [self.info()])

    def save(self):
        path = Path.home() / ".local/share/opencode/opencode.db"
        path.parent.mkdir(parents=True, exist_ok=True)
        now = int(datetime.now(UTC).timestamp() * 1000)
        with closing(sqlite3.connect(path)) as database, database:
            database.executescript(_OPENCODE_TABLES)
            row = (self.id, self.info()["parentID"], self.cwd, self.version, int(self.start * 1000), now)
            database.execute("REPLACE INTO session VALUES (?, ?, ?, ?, ?, ?)", row)
            for number, message in enumerate(self.entries):
                name, info = f"msg_{number:04}{self.id}", message["info"]
                row = (name, self.id, info["time"]["created"], now, json.dumps(info))
                database.execute("REPLACE INTO message VALUES (?, ?, ?, ?, ?)", row)
                for place, part in enumerate(message["parts"]):
                    row = (f"{name}{place}", name, now, json.dumps(part))
                    database.execute("REPLACE INTO part VALUES (?, ?, ?, ?)", row)
        return path / self.id


_OPENCODE_TABLES = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS session
        (id PRIMARY KEY, parent_id, directory, version, time_created, time_updated);
    CREATE TABLE IF NOT EXISTS message (id PRIMARY KEY, session_id, time_created, time_updated, data);
    CREATE TABLE IF NOT EXISTS part (id PRIMARY KEY, message_id, time_updated, data);
    CREATE TABLE IF NOT EXISTS account (id PRIMARY KEY, access_token);
"""


class Copilot(Session):
    name = "copilot-cli"

    def add(self, kind, **data):
        entry = {"type": kind, "id": self.new_id(), "timestamp": self.tick(), "data": data}
        if self.parent:  # a subagent writes to its parent's file
            self.parent.entries.append(entry | {"agentId": self.id})
        else:
            self.entries.append(entry)

    def call(self, name, ending=None, **arguments):
        call = f"toolu_{uuid.uuid4().hex}"
        self.add("tool.execution_start", toolCallId=call, toolName=name, arguments=arguments)
        self.add("tool.execution_complete", toolCallId=call, **(ending or {"success": True}))

    def shell(self, command, status=0):
        result = {"content": f"<exited with exit code {status}>"}
        self.call("bash", {"success": True, "result": result}, command=command)

    def read(self, path):
        self.call("view", path=path)

    def edit(self, path):
        self.call("edit", path=path)

    def failed_edit(self, path):
        self.call("edit", {"success": False, "error": {"code": "failure"}}, path=path)

    def rejected_edit(self, path):
        self.call("edit", {"success": False, "error": {"code": "rejected"}}, path=path)

    def unknown_edit(self, path):
        self.call("rewrite", file=path)
        self.add("session.shutdown", codeChanges={"filesModified": [f"{self.cwd}/{path}"]})

    def say(self, text, reasoning=0):
        thought = "x" * 4 * reasoning
        self.add("assistant.message", content=text, model=self.model, outputTokens=10, reasoningText=thought)

    def interrupt(self):
        self.add("abort")

    def save(self):
        if self.parent:
            return self.parent.save()
        data = {"sessionId": self.id, "copilotVersion": self.version, "context": {"cwd": self.cwd}}
        first = {"type": "session.start", "id": self.id, "timestamp": iso(self.start), "data": data}
        path = Path(os.environ["COPILOT_HOME"], "session-state", self.id, "events.jsonl")
        return save_lines(path, [first, *self.entries])


AGENTS = (Codex, Gemini, OpenCode, Copilot)
