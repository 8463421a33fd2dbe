"""Whatever the history, every command and page gives each project one state and one number of sessions."""

import json
import os
import re

import pytest

from support import dashboard
from support.histories import PROJECTS, make_history, worked_this_week

SEEDS = range(int(os.environ.get("HISTORY_SEEDS", 5)))


def by_status(machine, projects, command="status", *flags):
    answers = {name: machine.nukez(command, "--project", name, *flags, "--json").json for name in projects}
    return {name: (each["state"], each["sessions"]) for name, each in answers.items()}


def by_scan(machine):
    rows = re.findall(r"(?m)^(\w+) +(\d+)\*? .* (learning|steady|drifting)$", machine.nukez("scan").out)
    return {name: (state, int(count)) for name, count, state in rows}


def by_page(data):
    return {each["id"]: (each["state"], each["count"]) for each in data["projects"]}


def by_report(machine, path):
    machine.nukez("scan", "--html", path)
    return by_page(
        json.loads(re.search(r'<script[^>]* id="?data"?[^>]*>(.*?)</script>', path.read_text(), re.S)[1])
    )


def drifting(projects):
    return sorted(name for name, (state, _) in projects.items() if state == "drifting")


@pytest.mark.parametrize("seed", SEEDS)
def test_every_command_and_page_agrees(seed, service, tmp_path):
    history = make_history(seed, tmp_path, service.url)
    for member, machine in history.machines.items():
        own = history.own(member)
        assert by_scan(machine) == own
        assert by_status(machine, own) == own
        assert by_status(machine, own, "explain") == own
        assert by_report(machine, tmp_path / "report.html") == own
        listed, erased = machine.nukez("scan", "--json").json["sessions"], history.erased(member)
        for name, (_, count) in own.items():
            flags = [each["erased"] for each in listed if each["project_id"] == name]
            assert (flags.count(False), flags.count(True)) == (count, erased[name])
        for name in {*PROJECTS} - {*own}:  # as after a rename
            assert by_status(machine, [name]) == {name: ("learning", 0)}
            assert f"a project named {name}" in machine.nukez("compare", "--project", name).refusal
        active = worked_this_week(each for each in history.work if each.member == member)
        assert machine.nukez("fleet", "--json").json["drifting_projects"] == [
            name for name in drifting(own) if name in active
        ]
        assert by_page(dashboard.opened(service, machine)) == own

    lead, shared = history.crew.lead, history.shared()
    status = history.crew.status().json
    assert status["team"]["problems"] == []
    assert {each["project"]: (each["state"], each["sessions"]) for each in status["projects"]} == shared
    assert by_status(lead, shared, "explain", "--team") == shared
    assert lead.nukez("fleet", "--team", "--json").json["drifting_projects"] == drifting(shared)
    assert by_page(dashboard.data(service, lead.key, history.crew.id)) == shared

    assert {
        (project["project"], member["member"], agent["agent"]): agent["state"]
        for project in status["projects"]
        for member in project["members"]
        for agent in member["agents"]
    } == {
        (each.project, each.member, each.agent): each.state
        for each in history.work
        if history.fates[each.member] != "is removed"
    }
