// Projects on the left, and the chosen one on the right: the body of both the dashboard and the report.

import { badge } from "./badge.js";
import { fill, html, named } from "./dom.js";
import { findings } from "./findings.js";
import { counted, whole } from "./format.js";
import { spending } from "./notes.js";
import { sparkline } from "./plot.js";
import { rateNamed } from "./rates.js";
import { Table } from "./table.js";
import { sessionTable, trackTable, worstTable } from "./tables.js";
import { Timeline } from "./timeline.js";

export const missingProject = (name) => [
  "No session of ",
  html("strong", named(name)),
  " is here. Its sessions may have been erased, moved or unshared, or lie outside the period.",
];

export class Explorer {
  #projects = [];
  #view;
  #onChoose;
  #revealed = false;
  #count = html("span.muted.small"); // the list scrolls, and may show no sign of it
  #list = html("ul.projects");
  #gone = html("p.card.pad.gone", { role: "status" });
  #details = html("div.project.column");
  #heading = html("div.stack");
  #tables = {
    tracks: new Table("tracks"),
    worst: new Table("worst"),
    sessions: new Table("sessions"),
  };
  #timeline;

  /**
   * `view` is what to show first: a `project`, one `track` of it, and a `range` of sessions. `onChoose` gets it
   * at each change. `aside` goes under the list of projects. `usualRange` is how many sessions are charted
   * until a range is chosen.
   */
  constructor({ view = {}, onChoose = () => {}, aside = null, usualRange = Infinity }) {
    this.#view = view;
    this.#onChoose = onChoose;
    this.#timeline = new Timeline(usualRange, (range) => this.#choose({ ...this.#view, range }));
    const { tracks, worst, sessions } = this.#tables;
    fill(
      this.#details,
      this.#heading,
      tracks.element,
      this.#timeline.element,
      worst.element,
      sessions.element,
    );
    const head = html("div.card-head", html("h2", "Projects"), this.#count);
    const list = html("nav.card", { "aria-label": "Projects" }, head, this.#list);
    this.element = html("div.explorer", list, this.#gone, this.#details, aside);
  }

  show(projects) {
    this.#projects = projects;
    // Once shown, a project stays chosen, even if news of another puts that one first.
    if (!this.#view.project) this.#onChoose((this.#view = { ...this.#view, project: projects[0].id }));
    const project = projects.find(({ id }) => id === this.#view.project);
    this.#count.textContent = whole(projects.length);
    fill(
      this.#list,
      projects.map((each) => html("li", this.#button(each, each === project))),
    );
    [this.#gone.hidden, this.#details.hidden] = [Boolean(project), !project];
    if (!project) return fill(this.#gone, missingProject(this.#view.project), " Choose another.");

    const track = project.tracks.find(({ id }) => id === this.#view.track) ?? project.tracks[0];
    const who = track.name || null;
    fill(
      this.#heading,
      html("div.titled", html("h2", named(project.id)), badge(project)),
      spending(project),
      findings(track, who),
    );
    if (!this.#revealed) this.#reveal();
    this.#timeline.show(track, who, this.#view.range);
    const { tracks, worst, sessions } = this.#tables;
    tracks.show(trackTable(project, track, ({ id }) => this.#choose({ project: project.id, track: id })));
    worst.show(worstTable(track));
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

  #button(project, current) {
    const { id, state, count, tracks } = project;
    return html(
      `button.${state ?? "unknown"}`,
      { "aria-current": current, "data-key": id, title: id, onclick: () => this.#choose({ project: id }) },
      html("strong.clipped", named(id)),
      sparkline(rateNamed(tracks[0].rates[0]), tracks[0].sessions),
      html("span.small.muted", badge(project), counted(count, "session")),
    );
  }
}
