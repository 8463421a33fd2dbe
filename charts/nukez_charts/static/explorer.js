// Projects on the left, and the chosen one on the right: the body of both the dashboard and the report.

import { badge } from "./badge.js";
import { fill, html, named } from "./dom.js";
import { findings } from "./findings.js";
import { counted, whole } from "./format.js";
import { sparkline } from "./plot.js";
import { PooledTable } from "./pooled.js";
import { chartedRates } from "./rates.js";
import { Table } from "./table.js";
import { sessionTable, trackName, trackTable, worstTable } from "./tables.js";
import { Timeline } from "./timeline.js";

export class Explorer {
  #projects = [];
  #view;
  #onChoose;
  #withCommands;
  #revealed = false;
  #count = html("span.muted.small"); // the list scrolls, and may show no sign of it
  #list = html("ul.projects");
  #heading = html("div.project-head");
  #tables = {
    tracks: new Table("tracks"),
    worst: new Table("worst"),
    models: new PooledTable("model"),
    versions: new PooledTable("version"),
    sessions: new Table("sessions"),
  };
  #timeline;

  /**
   * `view` is what to show first: a `project`, one `track` of it, and a `range` of sessions. `onChoose` gets it
   * at each change. `aside` goes under the list of projects. `usualRange` is how many sessions are charted
   * until a range is chosen. Without `withCommands`, no command is offered, since the names are not real.
   */
  constructor({ view = {}, onChoose = () => {}, aside = null, usualRange = Infinity, withCommands = true }) {
    this.#view = view;
    this.#onChoose = onChoose;
    this.#withCommands = withCommands;
    this.#timeline = new Timeline(usualRange, (range) => this.#choose({ ...this.#view, range }));
    const { tracks, ...below } = this.#tables;
    this.element = html(
      "div.explorer",
      html(
        "nav.card",
        { "aria-label": "Projects" },
        html("div.card-head", html("h2", "Projects"), this.#count),
        this.#list,
      ),
      html(
        "div.project",
        this.#heading,
        tracks.element,
        this.#timeline.element,
        Object.values(below).map(({ element }) => element),
      ),
      aside,
    );
  }

  show(projects) {
    this.#projects = projects;
    // Once shown, a project stays chosen, even if news of another puts that one first.
    if (!this.#view.project) this.#onChoose((this.#view = { ...this.#view, project: projects[0].id }));
    const project = projects.find(({ id }) => id === this.#view.project) ?? projects[0];
    const track = project.tracks.find(({ id }) => id === this.#view.track) ?? project.tracks[0];
    const who = trackName(track, project.tracks) || null;

    this.#count.textContent = whole(projects.length);
    fill(
      this.#list,
      projects.map((each) => html("li", this.#button(each, each === project))),
    );
    fill(
      this.#heading,
      html("div.titled", html("h2", named(project.id)), badge(project.state, project.notices)),
      findings(track, who),
    );
    if (!this.#revealed) this.#reveal();
    this.#timeline.show(track, who, this.#view.range);
    const { tracks, worst, models, versions, sessions } = this.#tables;
    tracks.show(trackTable(project, track, ({ id }) => this.#choose({ project: project.id, track: id })));
    worst.show(worstTable(track));
    for (const table of [models, versions]) {
      table.show(track.sessions, this.#withCommands && compareCommand(project, track));
    }
    sessions.show(sessionTable(track));
  }

  /** Scroll the list, and not the page, to a project that a link chose. */
  #reveal() {
    const { offsetTop, offsetLeft, offsetHeight } = this.#list.querySelector("[aria-current=true]");
    const inView = offsetTop + offsetHeight < this.#list.clientHeight;
    this.#list.scrollTo(offsetLeft - 8, inView ? 0 : offsetTop - offsetHeight);
    this.#revealed = true;
  }

  #choose(view) {
    if (view.project !== this.#view.project || view.track !== this.#view.track) {
      for (const table of Object.values(this.#tables)) table.reset();
    }
    this.#view = view;
    this.show(this.#projects);
    this.#onChoose(view);
  }

  #button({ id, state, notices, sessions, tracks: [first] }, current) {
    return html(
      `button.${state ?? "unknown"}`,
      { "aria-current": current, "data-key": id, title: id, onclick: () => this.#choose({ project: id }) },
      html("strong.clipped", named(id)),
      sparkline(chartedRates(first.sessions)[0], first.sessions),
      html("span.small.muted", badge(state, notices), counted(sessions.length, "session")),
    );
  }
}

function compareCommand(project, { agent, member }) {
  const severalAgents = project.tracks.some((track) => track.agent !== agent);
  const narrowed = (selector) =>
    [selector, severalAgents && agent && `agent=${agent}`, member && `member=${member}`]
      .filter(Boolean)
      .join(",");
  return (a, b) => [
    "nukez",
    "compare",
    narrowed(a),
    narrowed(b),
    "--project",
    project.id,
    ...(member ? ["--team"] : []),
  ];
}
