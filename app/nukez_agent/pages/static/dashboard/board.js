// The dashboard of a locker or a team that has sessions: what runs now, above the explorer.

import { badge } from "../../charts/badge.js";
import { fill, html, named } from "../../charts/dom.js";
import { Explorer } from "../../charts/explorer.js";
import { abridged, ago, clockInSeconds, counted, dayAndClock, percent, whole } from "../../charts/format.js";
import { toProjects } from "../../charts/projects.js";
import { inOrderOfStart, withoutCopies } from "../../charts/sessions.js";
import { stat } from "../parts.js";
import { rememberView } from "./access.js";
import { inPeriod, periodPicker } from "./period.js";

const RUNNING_SECONDS = 3600;
const CLOCK_SKEW_SECONDS = 300;
const RUNNING_SHOWN = 100;

export class Board {
  #source;
  #period;
  #view;
  #sessions = [];
  #projects = [];
  #title = html("h1");
  #status = html("p.live", { role: "status" });
  #heard = html("p.muted.small.heard");
  #stats = html("dl.card.stats");
  #runningList = html("ul.running");
  #memberList = html("ul.members");
  #noSessions = html("p.card.pad.muted", "No session began in this period.");
  #explorer;

  constructor(source, { signer, expires }, { from, to, ...view }) {
    this.#source = source;
    [this.#period, this.#view] = [source.roster ? { from, to } : {}, view];
    const card = (title, list) => html("section.card", html("div.card-head", html("h2", title)), list);
    const aside = html(
      "div.column",
      card("Running now", this.#runningList),
      source.roster && card("The team", this.#memberList),
    );
    const onChoose = (chosen) => rememberView({ ...(this.#view = chosen), ...this.#period });
    this.#explorer = new Explorer({ view, onChoose, aside, usualRange: 200 });
    const about = [
      source.roster ? "Opened by " : "Signed by ",
      html("code.bare", { title: signer }, abridged(signer)),
      html("span.wide", ` · link good until ${dayAndClock(expires)}`),
    ];
    const onPeriod = (period) => {
      this.#period = period;
      onChoose(this.#view);
      this.show();
    };
    this.element = html(
      "div",
      html(
        "header.page-head",
        html("div", this.#title, html("p.muted", about)),
        html("div.contact", this.#status, this.#heard),
      ),
      source.roster && periodPicker(this.#period, onPeriod),
      this.#stats,
      this.#noSessions,
      this.#explorer.element,
      html(
        "p.muted.small.caveat",
        "These are the verdicts that the agents’ own machines signed, as this service returns them. Open a session to check its receipt.",
      ),
    );
  }

  show() {
    const { sessions, roster } = this.#source;
    fill(this.#title, roster ? named(roster.name) : "Agent behavior");
    this.#sessions = inOrderOfStart(withoutCopies(sessions.values()));
    this.#projects = toProjects(inPeriod(this.#sessions, this.#period));
    const any = this.#projects.length > 0;
    [this.#noSessions.hidden, this.#explorer.element.hidden] = [any, !any];
    if (any) this.#explorer.show(this.#projects);
    this.tick();
  }

  /** Redraw what depends on the clock. */
  tick() {
    const now = Date.now() / 1000;
    const running = this.#sessions
      .filter(({ final, misdated }) => !final && !misdated)
      .filter(({ end }) => end > now - RUNNING_SECONDS && end < now + CLOCK_SKEW_SECONDS)
      .sort((a, b) => (b.state === "drifting") - (a.state === "drifting") || b.start - a.start);
    fill(this.#stats, this.#figures(running));
    const idle = html("li.muted.small.idle", "No open session has reported in the last hour.");
    fill(this.#runningList, running.length ? running.slice(0, RUNNING_SHOWN).map(runningRow) : idle);
    if (this.#source.roster) fill(this.#memberList, memberRows(this.#source.roster, this.#sessions));
  }

  /** `kind` is "good", "busy", "wary" or "lost". */
  setStatus(kind, words) {
    if (this.#status.textContent !== words) fill(this.#status, html(`i.${kind}`), words);
    const { heardAt } = this.#source;
    this.#heard.textContent = heardAt ? `Last heard at ${clockInSeconds(heardAt)}` : "";
  }

  #figures(running) {
    const drifts = ({ state }) => state === "drifting";
    const [drifting, troubled] = [running, this.#projects].map((list) => list.filter(drifts).length);
    const share = running.length ? percent(drifting / running.length) : "–";
    const meter = html("span.meter");
    meter.style.setProperty("--share", drifting ? share : "0%");
    const sessions = this.#projects.reduce((sum, project) => sum + project.sessions.length, 0);
    const calm = this.#projects.some(({ state }) => state) ? "none drifting" : "no verdict was signed";
    const last = Math.max(...this.#projects.map(({ end }) => end));
    return [
      stat("Running now", whole(running.length), "reported in the last hour"),
      stat(
        "Drifting now",
        [html(drifting ? "span.alerted" : "span", share), running.length > 0 && meter],
        running.length
          ? `${whole(drifting)} of ${counted(running.length, "running session")}`
          : "no session is running",
      ),
      stat(
        "Projects",
        whole(this.#projects.length),
        troubled ? html("strong.alerted", `${whole(troubled)} drifting`) : sessions > 0 && calm,
      ),
      stat("Sessions", whole(sessions), sessions > 0 && `the latest ${ago(last)}`),
    ];
  }
}

function runningRow({ href, key, project, id, member, state, notices, calls, end }) {
  return html(
    "li",
    html(
      "a",
      { href, "data-key": key, title: id },
      html("strong.clipped", named(project)),
      badge(state, notices),
      html(
        "span.muted.small.clipped",
        `${counted(calls, "call")} · ${ago(end)} · `,
        named(member ?? abridged(id, 5)),
      ),
    ),
  );
}

/** Everyone in the team with when they were last active, so that one who has gone silent shows. */
function memberRows({ places }, sessions) {
  const lastActive = new Map();
  for (const { member, end } of sessions) lastActive.set(member, Math.max(lastActive.get(member) ?? 0, end));
  return [...Map.groupBy(places.values(), ({ member }) => member)].map(([member, keys]) => {
    const role = keys.findLast(({ removed }) => !removed)?.role ?? "removed";
    const active = lastActive.has(member) ? `active ${ago(lastActive.get(member))}` : "no shared session";
    return html("li", html("strong.clipped", named(member)), html("span.muted.small", `${role} · ${active}`));
  });
}
