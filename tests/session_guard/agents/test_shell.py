import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nukez_session_guard.agents.claude_code.entries import ToolInput
from nukez_session_guard.agents.claude_code.tools import classify
from nukez_session_guard.agents.shell.bash import parsed_commands
from nukez_session_guard.agents.shell.command import Budget
from nukez_session_guard.agents.shell.plain import plain_commands
from nukez_session_guard.measure.events import Action, Change, ToolCall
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
        'text=$(sed s/a/b/ f); echo "$text" > f',
        "pwsh -NoProfile -Command \"(gc f) -replace 'a', 'b' | sc f\"",
    ],
    Action.WRITE: [
        "cat > f <<EOF\nrg x\nEOF",
        "cat <<'EOF' > f\nx\nEOF\nmake",
        "cat <<EOF | tee f\nx\nEOF",
        "mkdir d && printf x > d/f",
        "> f",
        "pytest && echo done > notes.txt",
        "bash -lc 'echo x > f; pytest'",
        "(pytest); cat > notes.txt <<EOF\nx\nEOF",
    ],
    Action.TEST: [
        "pytest | grep FAIL",
        "npm test > out.txt",
        "npm test >> results.md 2>&1",
        "npm test 2>&1 | tail -n 50 | tee out.txt",
        "npm test | grep FAIL > failures",
        "npm test > >(tee out.txt)",
        "(cd web && npm test; echo done) > out.txt",
        "{ pytest; date; } &> out.txt",
        "for i in 1 2; do pytest; echo; done > out.txt",
        "bash -c 'npm test' > out.txt",
        'out=$(npm test); echo "$out" > out.txt',
        "date > out.txt; npm test >> out.txt",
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
        "cargo build 2>&1 | tee build.txt",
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


POWERSHELL = {
    Action.READ: [
        "GET-CONTENT src\\a.py -TotalCount 40",
        "gc -Tail 5 .\\a.py",
        "type a.py | sls x",
        "(Get-Content -Raw a.json | ConvertFrom-Json).name",
        "$text = [IO.File]::ReadAllText('a.py')",
        "gci *.md | Get-Content",
    ],
    Action.SEARCH: [
        "Get-ChildItem -Recurse -Filter *.py",
        "dir -r src",
        "Select-String -Path *.py -Pattern x",
        "ls *.py | sls x",
        "git log --format=%h -- a; rg x",
    ],
    Action.EDIT: [
        "(Get-Content a.py -Raw) -replace 'a', 'b' | Set-Content a.py",
        "$c = gc a.py; $c = $c.Replace('a', 'b'); Set-Content -Value $c -Path .\\a.py",
        "$p = 'a.py'; [IO.File]::WriteAllText($p, [IO.File]::ReadAllText($p).Trim())",
        "gc a.py | % { $_ -replace 'a', 'b' } |\n Out-File a.py -Encoding utf8",
        "Add-Content a.py x",
        "'x' | Out-File -Append a.py",
        "echo x >> a.py",
    ],
    Action.WRITE: [
        "@'\nrg x; it's\n'@ | Set-Content -LiteralPath a.py",
        "gc a.py | sc b.py",
        "New-Item a.py -Value x",
        "'x' > a.py",
    ],
    Action.TEST: [
        "npm test -- --ci=1 *> out.txt",
        "dotnet test 2>&1 | Tee-Object -FilePath out.txt",
        "$r = Invoke-Pester; $r | Out-File out.txt",
        "& 'C:\\Program Files\\Go\\go.exe' test ./...",
    ],
    Action.OTHER: [
        "Get-ChildItem src",
        "git status | Select-String modified",
        "'pytest'; <# gc a #> Write-Host \"gc a > b\" # sls x",
        "New-Item -ItemType Directory docs",
        "echo x > $null",
        "Set-Content (Join-Path $env:TEMP a.txt) x",
    ],
}


def run_powershell(command):
    return classify("PowerShell", ToolInput(command=command), "C:\\repo", "C:\\repo")


@pytest.mark.parametrize("action", POWERSHELL)
def test_cmdlets_count_as_their_bash_counterparts(action):
    commands = POWERSHELL[action]
    assert {command: run_powershell(command).action for command in commands} == dict.fromkeys(
        commands, action
    )


def test_powershell_follows_folders_lists_and_loops():
    call = run_powershell("cd Src; gc a.py, 'b c.py'; foreach ($n in 'd', 'e') { gc \"..\\$n.py\" }")
    assert call.seen == ("c:/repo/src/a.py", "c:/repo/src/b c.py", "c:/repo/d.py", "c:/repo/e.py")


def test_writing_a_file_back_is_as_blind_as_sed():
    call = run_powershell("(gc a.py) -replace 'a', 'b' | sc a.py")
    assert (call.seen, call.changes) == ((), (Change("c:/repo/a.py"),))


def test_a_here_document_may_be_any_size():
    body = "std::cout << a | b << $c;\n" * 40_000
    call = run(f"cat > a.cc <<EOF\n{body}EOF\ncat b.cc")
    assert (call.action, call.seen) == (Action.WRITE, ("/repo/b.cc",))


PROGRAMS = ["cat", "grep", "sed", "cd", "tee", "./run"]
PLAIN_COMMAND = st.builds(
    lambda program, words, errors: " ".join([program, *words]) + errors,
    st.sampled_from(PROGRAMS),
    st.lists(st.sampled_from([*PROGRAMS, "-i", "'b > c'", 'x"\\|;"y', "k=v", "*.c", "''"]), max_size=4),
    st.sampled_from(["", " 2>&1", " 2>/dev/null"]),
)


@settings(max_examples=200)
@given(st.lists(st.tuples(PLAIN_COMMAND, st.sampled_from([" && ", " || ", "; ", " | "])), max_size=4))
def test_splitting_a_plain_script_finds_the_commands_that_parsing_it_does(parts):
    script = "".join(command + joint for command, joint in parts) + "ls"
    split, parsed = (read(script, Budget()) for read in (plain_commands, parsed_commands))
    assert [(each.words, each.fed) for each in split] == [(each.words, each.fed) for each in parsed]


BEYOND_THE_LIMITS = {
    "wrappers": "env " * 1000 + "pytest",
    "pipes": "cat f | " * 50_000 + "cat",
    "open here-documents": "cat f <<EOF\n" * 30_000,
    "expansions": "cat f <<EOF\n" + "$x " * 80_000,
    "brackets": "( " * 100_000 + "cat f" + " )" * 100_000,
    "closing brackets": "cat f; " + ")" * 250_000,
    "a list": "cd a && " * 30_000 + "cat f",
    "words": "for a in " + "x " * 64 + "; do cat " + "$a " * 1500 + "; done",
    "shells in shells": "a='" + "cat f; " * 500 + "'; " + 'bash -c "$a"; ' * 1000,
    "length": "cat f " + "x" * 300_000,
}


@pytest.mark.parametrize("name", BEYOND_THE_LIMITS)
def test_a_command_beyond_the_limits_has_no_class(name):
    assert run(BEYOND_THE_LIMITS[name]) == ToolCall(Action.OTHER)


PIECES = r"""cat sed -i -e f find -exec xargs uv run make for in do done bash -c cd env tee gc sc foreach pwsh
    x= $x $x= ${ } { $( ) ( < > >> << <<E E 2>&1 | && ; , ' " ` \ @' '@ <# [IO.File]::WriteAllText"""
PIECE = st.sampled_from([*PIECES.split(), "\n", "\0", "é", "\ud800"])


@settings(max_examples=300)
@given(
    st.lists(PIECE, max_size=12), st.sampled_from([1, 1, 1, 1, 30, 900, 20_000]), st.sampled_from(["", " "])
)
def test_any_text_is_one_call_whose_changes_fit_its_class(pieces, times, space):
    for call in (read(f"{space.join(pieces)}{space}" * times) for read in (run, run_powershell)):
        assert not call.changes or call.action in (Action.EDIT, Action.WRITE)
