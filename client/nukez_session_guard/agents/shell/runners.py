"""Programs that run other programs, builds or tests."""

import re

from ...measure.events import Action


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Each wrapper, with those of its options that take a value.
_WRAPPERS = {
    "sudo": "-u -g",
    "env": "-u -C",
    "timeout": "-s -k",
    "gtimeout": "-s -k",
    "nice": "-n",
    "xargs": "-I -n -P -L -d",
    "npx": "-p --package",
    "uvx": "--from --with --python",
    "dotenv": "-e -c",
    **dict.fromkeys(("time", "nohup", "exec", "stdbuf", "xvfb-run", "bunx", "pnpx", "cross-env"), ""),
}
# Tools that wrap a program after a verb, as in `uv run pytest`.
_VERBS = {
    **dict.fromkeys(("uv", "poetry", "pdm", "pipenv", "hatch", "pixi", "conda", "doppler"), ("run",)),
    **dict.fromkeys(("coverage", "infisical", "op"), ("run",)),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun", "bundle", "mise"), ("exec", "dlx", "x")),
}
_VERB_OPTIONS = "--with --python --extra --group --project --directory --package --config --env -n -p"
_CONTAINER_OPTIONS = "-e --env -u --user -w --workdir -v --volume -p --name --network --entrypoint"
_SETTING = re.compile(r"-|\w+=|[\d.]+[smh]?$")  # an option, a variable or a duration

_TESTERS = names(
    "pytest py.test unittest tox nox jest vitest mocha ava ctest rspec phpunit pest gotestsum ginkgo bats"
    " invoke-pester"
)
_BUILDERS = names("tsc gcc g++ cc c++ clang clang++ rustc javac webpack esbuild rollup msbuild")
_BUILD_BY_DEFAULT = names("make gmake ninja cmake xcodebuild")
_TASK_RUNNERS = names(
    "npm pnpm yarn bun deno node turbo nx lerna vite next astro playwright cypress go cargo mvn mvnw"
    " gradle gradlew sbt bazel bazelisk meson dotnet swift zig mix rake rails composer flutter dart"
    " stack cabal just task mise uv poetry hatch manage.py artisan"
)
_MANY_TASKS = _BUILD_BY_DEFAULT | names("mvn mvnw gradle gradlew sbt turbo")
BUILD_AND_TEST_PROGRAMS = _TESTERS | _BUILDERS | _BUILD_BY_DEFAULT | _TASK_RUNNERS

_TEST_TASK = re.compile(r"(?:.*:)?(?:tests?|nextest|e2e|jest|vitest)(?:[:_-].*)?|--test", re.DOTALL)
_BUILD_TASK = re.compile(r"(?:.*:)?(?:build|compile|assemble|package|tsc|type-?check)(?:[:_-].*)?", re.DOTALL)
_TASK_OPTIONS = names("-C -f -F -w --filter --prefix --cwd --dir --workspace --build")
_NO_TASK = names("add remove install i uninstall clean view info init new create")
_NO_BUILD = re.compile(r"(?:clean|help|lint|fmt|format)(?:[:_-].*)?")
_OWN_TASKS = {
    **dict.fromkeys(("make check", "cypress run", "npm t", "mvn verify", "mvnw verify"), Action.TEST),
    **dict.fromkeys(("gradle check", "gradlew check"), Action.TEST),
    **dict.fromkeys(("cargo check", "mvn install", "mvnw install"), Action.BUILD),
}


def unwrap(name: str, words: list[str]) -> list[str]:
    """The command that a wrapper runs, or nothing if this is no wrapper."""
    if name in ("python", "py", "php"):
        return _after_settings(words[1:], "-W -X -d") if _runs_a_tool(words) else []
    if name in _WRAPPERS:
        return _after_settings(words[1:], _WRAPPERS[name])
    if name == "command":
        return [] if words[1:2] in (["-v"], ["-V"]) else words[1:]
    if name == "rtk":  # a proxy that shortens the output of whatever it is put before
        verb = words[1] if words[1:] else ""
        return {"read": ["cat", *words[2:]], "proxy": words[2:], "test": words[2:]}.get(verb, words[1:])
    for verb in _VERBS.get(name, ()):
        if verb in words[1:4]:
            inner = _after_settings(words[words.index(verb) + 1 :], _VERB_OPTIONS)
            return inner[inner.index("--") + 1 :] if name == "mise" and "--" in inner else inner
    return []


def in_container(arguments: list[str]) -> list[str]:
    """The command of `docker exec`, `docker compose run` and their like, which follows a container's name."""
    for verb in ("exec", "run"):
        if verb in arguments[:4]:
            return _after_settings(arguments[arguments.index(verb) + 1 :], _CONTAINER_OPTIONS)[1:]
    return []


def _runs_a_tool(words: list[str]) -> bool:
    """Any other script may be named like a program that we know, and do anything."""
    return any(word == "-m" or word.endswith(("manage.py", "artisan", "phpunit")) for word in words[1:6])


def _after_settings(words: list[str], valued: str) -> list[str]:
    position = 0
    while position < len(words) and _SETTING.match(words[position]):
        position += 2 if words[position] in valued.split() else 1
    return words[position:]


def build_or_test(name: str, arguments: list[str]) -> Action | None:
    if "--version" in arguments or "--help" in arguments:
        return None
    if name in _TESTERS:
        return Action.TEST
    if name in _BUILDERS:
        return Action.BUILD
    tasks = [
        word
        for before, word in zip(["", *arguments], arguments, strict=False)
        if before not in _TASK_OPTIONS and (not word.startswith("-") or word == "--test")
    ]
    if name not in _MANY_TASKS:  # what follows the task is its own arguments
        return None if tasks and tasks[0] in _NO_TASK else next(filter(None, _actions(name, tasks[:3])), None)
    if Action.TEST in (actions := _actions(name, tasks)):
        return Action.TEST
    by_default = name in _BUILD_BY_DEFAULT and not (tasks and all(map(_NO_BUILD.fullmatch, tasks)))
    return Action.BUILD if by_default or Action.BUILD in actions else None


def _actions(name: str, tasks: list[str]) -> list[Action | None]:
    return [_OWN_TASKS.get(f"{name} {task}") or _by_name(task) for task in tasks]


def _by_name(task: str) -> Action | None:
    if _TEST_TASK.fullmatch(task):
        return Action.TEST
    return Action.BUILD if _BUILD_TASK.fullmatch(task) else None
