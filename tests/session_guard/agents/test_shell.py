import pytest
from hypothesis import given
from hypothesis import strategies as st

from nukez_session_guard.agents.claude_code.entries import ToolInput
from nukez_session_guard.agents.claude_code.tools import classify
from nukez_session_guard.measure.events import Action
from nukez_session_guard.measure.metrics import SessionMetrics

CLASSES = {
    Action.READ: [
        "sed -n 1,9p f",
        "cat f | grep x",
        "head -n 20 f",
        "tail -50 < f",
        "awk -F , '{print $1}' f",
        "jq .name package.json",
        "rtk cat f",
        "bash -lc 'cat f'",
        "Get-Content -Path f",
        "bash -e -c 'cat f'",
        "git show main:src/a.py | head",
        "ls *.md | xargs cat",
        "rtk read f",
        "yq .jobs ci.yml",
    ],
    Action.SEARCH: [
        "cd x && rg y",
        "grep -r 'PassManager'",
        "cat f; grep -n x g",
        "git -C repo grep x",
        "find . -name '*.py' | head",
        "ls | xargs -n 1 grep x",
        "echo x | grep -f - words",
        "LC_ALL=C /usr/bin/grep 'a > b' f 2>/dev/null",
        "for f in $(rg -l x); do echo $f; done",
        "rg x > /tmp/hits",
        "rg.exe x",
        "command grep x f",
        "rtk proxy grep x f",
    ],
    Action.EDIT: [
        "sed -i s/a/b/ f",
        "sed -i '' -e s/a/b/ f && pytest",
        "sed -Ei.bak s/a/b/ f",
        "perl -pi -e s/a/b/ f",
        "echo x >> f",
        "echo x | tee -a f",
        "rg -l a | xargs sed -i s/a/b/",
        "find . -name '*.c' -exec sed -i s/a/b/ {} \\;",
        "git apply fix.patch",
        "yq -i .a=1 ci.yml",
    ],
    Action.WRITE: [
        "cat > f <<EOF\nrg x\nEOF",
        "cat <<'EOF' > f\nx\nEOF\nmake",
        "cat <<EOF | tee f\nx\nEOF",
        "mkdir d && printf x > d/f",
        "> f",
    ],
    Action.TEST: [
        "pytest | grep FAIL",
        "make && make test",
        "python3.12 -m pytest -x > run.log 2>&1",
        "(source .venv/bin/activate && timeout 60s uv run --with x pytest)",
        "npm run test:unit",
        "npm t",
        "turbo run typecheck lint test build",
        "python -u -W error -m unittest",
        "coverage run -m pytest",
        "python src/manage.py test shop",
        "php artisan test",
        "doppler run --project shop --config ci -- bun test a.ts",
        "mise exec go@1.24 -- go test ./...",
        "dotenv -e .env -- jest",
        "rtk test cargo test",
        "docker compose exec -T -e CI=1 web pytest",
        "docker run --rm -v .:/app node npm test",
        "xcodebuild -scheme A -project a.xcodeproj -destination x test",
        "./mvnw clean verify",
        "pnpm --filter web test",
        "npx vitest@3 run",
        "go test ./... 2>&1 | tail -5",
        "./gradlew clean :app:test",
        "cat > /tmp/t.py <<EOF && pytest /tmp/t.py\nx\nEOF",
        "cat > /tmp/t.py <<EOF\nx\nEOF\npytest /tmp/t.py",
    ],
    Action.BUILD: [
        "cmake --build .",
        "make -j4",
        "make clean all",
        "docker compose build web",
        "rg x && cargo build",
        "bun run typecheck",
        "npx tsc --noEmit",
    ],
    Action.OTHER: [
        "",
        "git status | grep modified | head -n 3",
        "ps aux | grep -A 2 -e node",
        "echo 'cat f; rg x > g' # sed -i",
        "git commit -m \"$(cat <<'EOF'\nrg x > y\nEOF\n)\"",
        "python - <<EOF\nprint(1 > 0)\nEOF",
        "ls > /dev/null 2>&1",
        "echo x >&2",
        "echo x > NUL",
        'git diff > "$JOB_DIR/diff.txt"',
        "cd /tmp && echo x > f",
        'f=$(mktemp); echo x > "$f"',
        "echo x >> ~/.claude/projects/p/memory/MEMORY.md",
        "npm install jest",
        "which pytest",
        "command -v rg",
        "make lint fmt",
        "perl -Ilib script.pl f",
        "cat <<< word",
        "python cat f",
        "git show --format %h:%s HEAD",
        "docker exec web sed -i s/a/b/ /etc/f",
        "docker logs test",
        "test -f x",
        "git apply --check fix.patch",
        "echo " + "$(" * 3000 + ")" * 3000,
    ],
}


def run(command):
    return classify("Bash", ToolInput(command=command), "/repo", "/repo")


@pytest.mark.parametrize("action", CLASSES)
def test_a_command_takes_its_strongest_class(action):
    assert {command: run(command).action for command in CLASSES[action]} == dict.fromkeys(
        CLASSES[action], action
    )


@pytest.mark.parametrize(
    ("command", "seen"),
    [
        ("cat a 'b c' d\\ e && pytest", ["a", "b c", "d e"]),
        ("cd src && head -n 5 a; (cd lib; cat b); cat ../c", ["src/a", "src/lib/b", "c"]),
        ('D=src; for f in a b; do sed -n 1p "$D/${f}.py"; done', ["src/a.py", "src/b.py"]),
        ("cat a > /tmp/copy", []),
        ("cd src; cd -; cat a; pushd lib; cat b; popd; cat c", ["a", "lib/b", "c"]),
    ],
)
def test_any_part_can_make_a_file_seen(command, seen):
    assert run(command).seen == tuple(f"/repo/{path}" for path in seen)


@pytest.mark.parametrize(
    ("commands", "blind"),
    [
        (["cat f && sed -i s/a/b/ f"], 0),
        (["sed -i s/a/b/ f && cat f", "sed -i s/b/c/ f"], 1),
        (["cat > f <<EOF\nx\nEOF", "sed -i s/a/b/ f"], 0),
        (["sed -i s/a/b/ *.py"], 0),
        (["cat f", "sed -i .bak s/a/b/ f"], 0),
    ],
)
def test_blind_changes_through_the_shell(commands, blind):
    metrics = SessionMetrics("session", "project")
    for command in commands:
        metrics.record(run(command))
    assert metrics.snapshot().edits_without_prior_read == blind


PIECES = r"""cat sed -i -e f find -exec xargs uv run make for in do done bash -c cd
    x= $x ${ } $( ) ( < > >> << 2>&1 | && ; ' " ` \ """


@given(st.lists(st.sampled_from([*PIECES.split(), "\n", "\0", "é"]), max_size=12))
def test_broken_syntax_still_gets_a_class(pieces):
    call = run(" ".join(pieces))
    assert not call.changes or call.action in (Action.EDIT, Action.WRITE)
