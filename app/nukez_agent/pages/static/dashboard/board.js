// The dashboard of a locker or a team that has sessions: what runs now, above the explorer.

import { badge } from "../../charts/badge.js";
import { Comparisons } from "../../charts/comparisons.js";
import { cardHead, fill, html, named, pageHead } from "../../charts/dom.js";
import { Explorer } from "../../charts/explorer.js";
import { abridged, ago, clockInSeconds, counted, dayAndClock, percent, whole } from "../../charts/format.js";
import { misdatedNote, spending } from "../../charts/notes.js";
import { stat } from "../parts.js";
import { receiptUrl } from "../service.js";
import { rememberView } from "./access.js";
import { periodPicker } from "./period.js";

const RUNNING_SHOWN = 100;

export const rotationNote = () =>
  html(
    "p.muted.rotated",
    "Sessions that an earlier key of yours signed are not here, since this link can’t open its locker. ",
    html("code", "nukez scan --html report.html"),
    " charts them all.",
  );

export class Board {
  /** The first and the last day that are shown. Only a team's reader can choose them. */
  period;
  #view;
  #data;
  #title = html("span");
  #notes = html("div");
  #status = html("p.live", { role: "status" });
  #heard = html("p.muted.small.heard");
  #stats = html("dl.card.stats");
  #runningList = html("ul.running");
  #memberList = html("ul.members");
  #noSessions = html("p.card.pad.muted", "No session began in this period.");
  #comparisons = new Comparisons();
  #explorer;

  constructor({ signer, expires, team }, { from, to, ...view }, onPeriod) {
    [this.period, this.#view] = [team ? { from, to } : {}, view];
    const card = (title, list) => html("section.card", cardHead(title), list);
    const aside = html(
      "div.column",
      card("Running now", this.#runningList),
      team && card("The team", this.#memberList),
    );
    const onChoose = (chosen) => rememberView({ ...(this.#view = chosen), ...this.period });
    this.#explorer = new Explorer({ view, onChoose, aside, usualRange: 200 });
    const about = [
      team ? "Opened by " : "Signed by ",
      html("code.bare", { title: signer }, abridged(signer)),
      html("span.wide", ` · link good until ${dayAndClock(expires)}`),
    ];
    const choosePeriod = (period) => {
      this.period = period;
      onChoose(this.#view);
      onPeriod();
    };
    const contact = html("div.contact", this.#status, this.#heard);
    this.element = html(
      "div",
      pageHead(this.#title, [html("p.muted", about), this.#notes], contact),
      team && periodPicker(this.period, choosePeriod),
      this.#stats,
      this.#comparisons.element,
      this.#noSessions,
      this.#explorer.element,
      html(
        "p.muted.small.caveat",
        "This page is the service’s word. It worked these figures out from the verdicts and records that it stores, and your browser checked none of them. ",
        html("code", `nukez status${team ? " --team" : ""}`),
        " verifies what it uses, and each session leads to its receipt.",
      ),
    );
  }

  /** `data` is what `nukez_charts.page_data` makes. */
  show(data) {
    const { team, projects, running, partial } = (this.#data = data);
    const charted = projects.flatMap(({ tracks }) => tracks.flatMap(({ sessions }) => sessions));
    for (const session of [...charted, ...running]) session.href = receiptUrl(session.receipt);
    fill(this.#title, team ? named(team.name) : "Agent behavior");
    fill(
      this.#notes,
      spending(data),
      misdatedNote(data),
      partial &&
        html(
          "p.muted",
          "Left out: the sessions that were sent first, since there are too many for one page.",
        ),
      data.lacks_keys && rotationNote(),
    );
    const any = projects.length > 0;
    [this.#noSessions.hidden, this.#explorer.element.hidden] = [any, !any];
    this.#comparisons.show(data.changes, false);
    if (any) this.#explorer.show(projects);
  }

  /** Call whenever the service has answered. It redraws what depends on the clock. */
  heard() {
    const { running, team } = this.#data;
    this.#heard.textContent = `Last heard at ${clockInSeconds(Date.now() / 1000)}`;
    fill(this.#stats, figures(this.#data));
    const idle = html("li.muted.small.idle", "No open session has reported in the last hour.");
    fill(this.#runningList, running.length ? running.slice(0, RUNNING_SHOWN).map(runningRow) : idle);
    if (team) fill(this.#memberList, team.members.map(memberRow));
  }

  /** `kind` is "good", "wary" or "lost". */
  setStatus(kind, words) {
    if (this.#status.textContent !== words) fill(this.#status, html(`i.${kind}`), words);
  }
}

function figures({ running, projects, count, end }) {
  const drifts = ({ state }) => state === "drifting";
  const [drifting, troubled] = [running, projects].map((list) => list.filter(drifts).length);
  const share = running.length ? percent(drifting / running.length) : "–";
  const meter = html("span.meter");
  meter.style.setProperty("--share", drifting ? share : "0%");
  const calm = projects.some(({ state }) => state) ? "none drifting" : "no verdict was signed";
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
      whole(projects.length),
      troubled ? html("strong.alerted", `${whole(troubled)} drifting`) : count > 0 && calm,
    ),
    stat("Sessions", whole(count), count > 0 && `the latest ${ago(end)}`),
  ];
}

function runningRow(session) {
  const { href, project, id, member, snapshot, end } = session;
  return html(
    "li",
    html(
      "a",
      { href, "data-key": `${member} ${project} ${id}`, title: id },
      html("strong.clipped", named(project)),
      badge(session),
      html(
        "span.muted.small.clipped",
        `${counted(snapshot.total_tool_calls, "call")} · ${ago(end)} · `,
        named(member || abridged(id, 5)),
      ),
    ),
  );
}

function memberRow({ name, role, last_active: last }) {
  const active = last === null ? "no shared session" : `active ${ago(last)}`;
  return html("li", html("strong.clipped", named(name)), html("span.muted.small", `${role} · ${active}`));
}
