// The first screen: an address goes in, and earlier jobs are listed.

import { call, jobLink, stemOf } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { ask, toast } from "./overlays.js";
import { statePill } from "./run.js";
import { language, t } from "./words.js";

async function create(request) {
  const { name, notes } = await call("jobs", request);
  location.hash = jobLink(name, "build");
  if (notes.length) addEventListener("hashchange", () => toast(notes.join(" "), "key"), { once: true });
}

function starter(problem) {
  const source = h("textarea", { rows: 1, required: true, spellcheck: "false", placeholder: t("home.placeholder"), "aria-label": t("home.placeholder") });
  const render = h("input", { type: "checkbox" });
  const submit = h("button.button.primary.large", {}, t("home.start"), icon("forward"));
  const onsubmit = async (event) => {
    event.preventDefault();
    if (submit.disabled) return;
    fill(problem);
    submit.disabled = true;
    fill(submit, h("span.spinner"), t("loading"));
    try {
      await create({ source: source.value, render: render.checked });
    } catch (error) {
      fill(problem, h("p.notice.bad", {}, icon("alert"), error.message));
    }
    submit.disabled = false;
    fill(submit, t("home.start"), icon("forward"));
  };
  source.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    source.form.requestSubmit();
  });
  return h("form.starter", { onsubmit }, h("div.address", {}, icon("globe"), source, submit), h("label.check", {}, render, t("home.render")));
}

function entry({ name, kind, modified, state, records }) {
  const when = new Date(modified * 1000).toLocaleString(language, { dateStyle: "medium", timeStyle: "short" });
  const title = h("span.grow", {}, h("strong", {}, stemOf(name)), h("small", {}, `${name} · ${when}`));
  if (kind === "job") {
    const count = records > 0 && h("span.muted", {}, t("records", { count: records }));
    return h("a.entry", { href: jobLink(name, "build") }, h("span.emblem", {}, icon("table")), title, count, statePill(state));
  }
  const onclick = async () => {
    const answer = await ask(t("rules.title"), t("rules.text"), [{ name: "source", label: t("address") }]);
    if (answer) await create({ ...answer, rules: name });
  };
  return h("button.entry", { onclick }, h("span.emblem", {}, icon("file")), title, h("span.pill", {}, t("rules.kind")));
}

function steps() {
  const step = (symbol, title, text) => h("li.card", {}, h("span.emblem", {}, icon(symbol)), h("h3", {}, title), h("p.muted", {}, text));
  return h("ol.steps", {},
    step("pointer", t("home.pick"), t("home.pick_text")),
    step("play", t("home.run"), t("home.run_text")),
    step("download", t("home.take"), t("home.take_text")));
}

export function homeScreen() {
  const problem = h("div", { role: "alert" });
  const below = h("section");
  call("jobs").then(
    ({ jobs }) => fill(below, jobs.length ? [h("h2", {}, t("home.jobs")), h("div.card.entries", {}, jobs.map(entry))] : steps()),
    (error) => fill(problem, h("p.notice.bad", {}, icon("alert"), error.message)),
  );
  return h("div.scroll.home", {}, h("div.column", {}, h("h1", {}, t("home.title")), h("p.lead", {}, t("home.lead")), starter(problem), problem, below));
}
