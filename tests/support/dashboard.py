"""Filling a locker, opening its dashboard and reading the charts."""

import re
import time
from urllib.parse import parse_qsl, urlsplit

from nukez_protocol import locker_id, sign_read_token
from nukez_protocol.tokens import sign_team_token

from .samples import submission

# The page asks for news every 5 s, or less often if the answer is slow. No test need wait that out.
_HURRY = """{
  const later = setTimeout;
  window.setTimeout = (run, delay) => later(run, delay >= 5000 ? 250 : delay);
}"""


def hurry(page):
    page.add_init_script(_HURRY)


def token(service, key, issued=0, lasts=3600):
    now = int(time.time()) + issued
    return sign_read_token(key, service.url, now, now + lasts)


def data(service, key, team_id=None, **query):
    """What the dashboard of this key's locker, or of its team, draws."""
    now = int(time.time())
    secret = sign_team_token(key, service.url, team_id, now, now + 3600) if team_id else token(service, key)
    path, headers = (
        f"/dashboard/{team_id or locker_id(key.identity)}/data",
        {"Authorization": f"Bearer {secret}"},
    )
    answer = service.http.get(path, headers=headers, params=query).raise_for_status()
    return answer.json() if answer.content else None


def opened(service, machine):
    """What the link that `nukez open` gives would draw."""
    link = dict(parse_qsl(urlsplit(machine.nukez("open", "--json").json["url"]).fragment))
    tokens = ",".join(link[name] for name in ("token", "former") if name in link)
    headers = {"Authorization": f"Bearer {tokens}"}
    return service.http.get(f"/dashboard/{link['locker']}/data", headers=headers).raise_for_status().json()


def visit(page, service, key, **timing):
    page.goto(f"{service.url}/dashboard#token={token(service, key, **timing)}")


def send(service, key, snapshots):
    """Returns each session's receipt id."""
    ids = []
    for start in range(0, len(snapshots), 1000):
        results = service.attest_batch([submission(key, **each) for each in snapshots[start : start + 1000]])
        ids += [result["receipt_id"] for result in results]
    return ids


def stat(page, label):
    return page.locator(".stat", has=page.get_by_text(label, exact=True)).locator(".value")


def points(chart, kind=".points"):
    """Where the chart's dots are, from left to right."""
    paths = "".join(path.get_attribute("d") for path in chart.locator(kind).all())
    return sorted((float(x), float(y)) for x, y in re.findall(r"M([\d.]+) ([\d.]+)h0", paths))
