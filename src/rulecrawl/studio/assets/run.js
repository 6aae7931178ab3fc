// A crawl as it goes: counts, rate, fill rates, and failures by cause.

import { jobLink } from "./api.js";
import { chart, rates } from "./chart.js";
import { button, emptyState, fill, h, icon } from "./dom.js";
import { downloadButtons } from "./results.js";
import { number, t } from "./words.js";

const TONES = { running: "live", elsewhere: "live", pausing: "warn", paused: "warn", finished: "good", broken: "bad", offline: "bad" };

export const statePill = (state) => h("span.pill", { class: TONES[state] }, t(`state.${state}`));

export function runButton(job) {
  const state = job.status?.state;
  const common = { "data-key": "run button" };
  if (job.isActive) return button(t("run.pause"), () => job.pause(), { ...common, symbol: "pause", disabled: state !== "running" });
  const label = { paused: t("run.resume"), finished: t("run.again") }[state] ?? t("run.start");
  const start = async ({ currentTarget }) => {
    if (currentTarget.ariaBusy) return;
    currentTarget.ariaBusy = true;
    await job.run("run").finally(() => (currentTarget.ariaBusy = null));
  };
  return button(label, start, { ...common, kind: "primary", symbol: "play" });
}

function meter(share, tone = "") {
  return h("span.meter", { class: tone }, h("span", { style: { width: `${100 * share}%` } }));
}

function headline(job) {
  const { state, report, records } = job.status;
  const settled = report ? report.found - report.queued : 0;
  const isFlawed = state === "finished" && report.exit_status !== 0;
  const title = isFlawed ? (records ? t("run.flawed") : t("run.nothing")) : t(`run.is_${state}`);
  const table = Object.entries(report?.tables ?? {}).sort((a, b) => b[1] - a[1])[0]?.[0];
  return h("section.card.padded", {},
    h("div.row", {},
      h("div.grow", {}, h("h2.title", { role: "status" }, title), h("p.muted", {}, job.isActive ? t("run.outlives") : t("records", { count: records }))),
      records > 0 && [h("a.button", { href: jobLink(job.name, "results"), "data-key": "browse" }, icon("table"), t("run.browse")), !job.isActive && downloadButtons(job, table)]),
    meter(report?.found ? settled / report.found : 0, isFlawed ? "warn" : TONES[state]));
}

function figures({ report, records }) {
  const figure = (label, value, tone) => h("div.card.figure", { class: tone }, h("span.muted", {}, label), h("strong", {}, number(value ?? 0)));
  return h("div.figures", {},
    figure(t("run.records"), records), figure(t("run.pages"), report?.done), figure(t("run.files"), report?.files),
    figure(t("run.queued"), report?.queued), figure(t("run.failed"), report?.failed, report?.failed > 0 && "bad"));
}

function fillRates(fields) {
  const hasSeveral = new Set(fields.map((field) => field.table)).size > 1;
  const rows = fields.map(({ table, field, filled, rows: all, url }) => {
    const share = all ? filled / all : 0;
    return h("div.fill", { title: url && t("run.empty_at", { url }) },
      h("span", {}, hasSeveral ? `${table}.${field}` : field), meter(share, share < 0.5 ? "bad" : share < 1 ? "warn" : "good"), h("span.muted", {}, `${Math.floor(100 * share)}%`));
  });
  return h("section.card.padded", {}, h("h2", {}, t("run.fill")), rows.length ? rows : h("p.muted", {}, t("run.no_rows")));
}

function causes(job) {
  const { failures = [], skips = [], problems = [], shortfalls = [], held = [], conflicts = [] } = job.status.report ?? {};
  const line = (tone, count, title, example) => h("div.cause", {}, h("span.pill", { class: tone }, number(count)), h("div", {}, title, h("small", {}, example)));
  const cause = (tone) => ({ reason, count, url, detail }) => line(tone, count, t(`reason.${reason}`), `${url} ${detail}`);
  const lines = [
    ...failures.map(cause("bad")),
    ...problems.map((found) => line("warn", found.count, t(`problem.${found.problem}`, found), found.url)),
    ...held.map(({ cause, records, field, url }) => line("warn", records, t(`held.${cause}`, { rule: field }), url)),
    ...conflicts.map(({ records, field, url }) => line("warn", records, t("run.conflict", { rule: field }), url)),
    shortfalls.length > 0 && line("warn", shortfalls.length, t("run.shortfall"), shortfalls[0].url),
    ...skips.map(cause("")),
  ].filter(Boolean);
  const retry = failures.length > 0 && button(t("run.retry"), () => job.run("retry"), { symbol: "reload", disabled: job.isActive });
  const accept = job.status.can_accept && button(t("run.accept"), () => job.run("accept"), { symbol: "check", disabled: job.isActive });
  return h("section.card.padded", {},
    h("div.row", {}, h("h2.grow", {}, t("run.causes")), retry, accept),
    lines.length ? lines : h("p.muted.row", {}, icon("check"), t("run.no_causes")));
}

export function runScreen(job, signal) {
  const column = h("div.column.wide");
  const draw = () => {
    // A button that is replaced between press and release gets no click.
    if (column.matches(":active")) return setTimeout(draw, 100);
    const { state, report, points = [], error } = job.status ?? {};
    const problem = error && h("p.notice.bad", { role: "alert" }, icon("alert"), error);
    if (!state) return;
    if (!report && !job.isActive) return fill(column, problem, emptyState("play", t("run.empty"), t("run.empty_text")));
    const rate = job.isActive && rates(points).at(-1)?.[1];
    fill(column, problem, headline(job), figures(job.status),
      h("section.card.padded", {}, h("div.row", {}, h("h2.grow", {}, t("run.rate")), rate > 0 && h("strong", {}, number(rate))), chart(points)),
      h("div.halves", {}, fillRates(report?.fields ?? []), causes(job)));
  };
  job.addEventListener("status", draw, { signal });
  draw();
  return h("div.scroll", {}, column);
}
