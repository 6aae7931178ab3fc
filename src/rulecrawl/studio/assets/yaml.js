// The job file as text. It is saved as soon as it is free of mistakes.

import { previewTable } from "./columns.js";
import { button, debounced, emptyState, fill, h, icon } from "./dom.js";
import { explained, t } from "./words.js";

const TOKEN = /((?<=^|\s)#.*|"(?:[^"\\]|\\.)*"|(?<!\w)'[^']*'|[\p{L}\w$-]+(?=:(?:\s|$)))/u;

function coloured(line) {
  const kind = (token) => (token[0] === "#" ? "comment" : /["']/.test(token[0]) ? "string" : "key");
  return line.split(TOKEN).map((part, at) => (at % 2 ? h(`span.${kind(part)}`, {}, part) : part));
}

export function yamlScreen(job, signal) {
  const painted = h("div.painted", { "aria-hidden": true });
  const input = h("textarea", { spellcheck: "false", wrap: "off", "aria-label": job.name });
  const [verdict, problem, table] = [h("span", { role: "status" }), h("div.notes", { role: "alert" }), h("div.scroll.grow")];
  const source = h("span.muted.grow.clipped");
  let isDirty = false;

  const paint = () => {
    const wrong = Number(/\bline (\d+)/.exec(job.draft?.problem)?.[1]) - 1;
    fill(painted, input.value.split("\n").map((line, at) => h("div", { class: at === wrong && "wrong" }, coloured(line))));
  };

  const draw = () => {
    const { state, draft } = job;
    if (!state) return;
    const text = draft?.text ?? state.text;
    if (!isDirty && !job.pending && input.value !== text) input.value = text;
    paint();
    const isSaving = isDirty || job.pending > 0;
    const [kind, label] = isSaving ? ["", t("yaml.saving")] : draft ? ["bad", t("yaml.unsaved")] : ["good", t("yaml.saved")];
    fill(verdict, h("span.pill", { class: kind }, label));
    const isUnloaded = state.error?.code === "not_loaded";
    const message = draft?.problem ?? (state.error && !isUnloaded && explained(state.error));
    fill(problem, message && h("p.notice.bad", {}, icon("alert"), message));
    fill(source, state.preview && `${state.page} · ${t("build.rows", { count: state.preview.count })}`);
    const load = button(t("yaml.load"), () => job.show({}), { kind: "primary" });
    fill(table, isUnloaded ? emptyState("globe", t("build.trouble"), explained(state.error), load) : state.preview && previewTable(job));
  };

  const save = async () => {
    if (!isDirty) return;
    isDirty = false;
    const text = input.value;
    job.draft = { text };
    try {
      await job.change({ text, offline: true });
    } catch (error) {
      job.draft = { text, problem: error.message };
    }
    draw();
  };

  const saveSoon = debounced(save, 500);
  input.addEventListener("input", () => {
    isDirty = true;
    paint();
    fill(verdict, h("span.pill", {}, t("yaml.saving")));
    saveSoon();
  });
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    const line = input.value.slice(0, input.selectionStart).split("\n").at(-1);
    // The one way to insert text that the browser's own undo knows about.
    document.execCommand("insertText", false, `\n${/^ */.exec(line)[0]}${line.endsWith(":") ? "  " : ""}`);
  });
  job.addEventListener("change", draw, { signal });
  job.addEventListener("save", save, { signal });
  signal.addEventListener("abort", save);
  addEventListener("beforeunload", (event) => (isDirty || job.draft) && event.preventDefault(), { signal });
  // The file may have been changed in another editor.
  addEventListener("focus", () => isDirty || job.show({ offline: true }), { signal });
  draw();

  return h("div.build", {},
    h("section.card.pane", {},
      h("div.toolbar", {}, h("h2", {}, job.name), verdict, h("span.grow"), h("code", {}, `rulecrawl run ${job.name}`)),
      h("div.scroll.grow", {}, h("div.editor", {}, painted, input)), problem),
    h("section.card.pane", {}, h("div.toolbar", {}, h("h2", {}, t("build.preview")), source), table));
}
