// The visual editor: the sample on the left, and the table that the rules give on the right.

import { jobLink } from "./api.js";
import { previewTable } from "./columns.js";
import { button, emptyState, fill, h, icon, iconButton } from "./dom.js";
import { ask } from "./overlays.js";
import { hueOf, Picker } from "./picker.js";
import { explained, t } from "./words.js";

const TOOLS = { column: "pointer", next: "next", follow: "link" };

export const buildScreen = (job, signal) => new Builder(job, signal).element;

class Builder {
  tool = "column";
  active = null;
  // While a column's matches are being adjusted: { include, exclude }.
  examples = null;

  constructor(job, signal) {
    this.job = job;
    this.picker = new Picker((index) => this.pick(index), (event) => this.press(event), signal);
    this.parts = {
      address: h("div.toolbar"), tools: h("div.toolbar.tools"), trouble: h("div.trouble"),
      head: h("div.toolbar"), flow: h("div.flow"), table: h("div.scroll.grow"), notes: h("div.notes"),
    };
    const { address, tools, trouble, head, flow, table, notes } = this.parts;
    this.element = h("div.build", {},
      h("section.card.pane", { "aria-label": t("build.page") }, address, tools, trouble, this.picker.element),
      h("section.card.pane", { "aria-label": t("build.preview") }, head, flow, table, notes));
    const showBusy = () => this.element.setAttribute("aria-busy", job.pending > 0);
    job.addEventListener("change", () => this.draw(), { signal });
    job.addEventListener("busy", showBusy, { signal });
    addEventListener("keydown", (event) => this.press(event), { signal });
    if (job.state) job.show({});
    showBusy();
    this.draw();
  }

  get preview() {
    return this.job.state?.preview;
  }

  get canTurn() {
    return ["html", "json", "xml"].includes(this.preview.format);
  }

  press(event) {
    if (event.target.closest?.("input, select, dialog, [popover]")) return;
    if (event.key === "Escape") this.choose("column");
    const key = (event.ctrlKey || event.metaKey) && event.key.toLowerCase();
    if (key !== "z" && key !== "y") return;
    event.preventDefault();
    if (key === "y" || event.shiftKey) this.job.redo();
    else this.job.undo();
  }

  choose(tool) {
    this.tool = tool;
    this.examples = null;
    this.draw();
  }

  select(name, reveal = false) {
    this.active = name;
    this.draw();
    if (reveal) this.picker.reveal(this.preview.columns.find((column) => column.name === name).lit);
  }

  refine(column) {
    this.examples = { include: column.lit.slice(0, 1), exclude: [] };
    this.select(column.name);
    this.picker.element.focus();
  }

  async pick(index) {
    const { job, tool } = this;
    if (this.examples) return this.adjust(index);
    if (tool === "column") {
      const owners = this.preview.columns.filter((column) => column.lit.includes(index));
      if (owners.length) return this.select(owners[0].name);
      const known = this.preview.columns.map((column) => column.name);
      await job.act({ do: "pick", include: [index] });
      return this.select(this.preview?.columns.find((column) => !known.includes(column.name))?.name);
    }
    try {
      await job.act({ do: tool, target: index });
    } catch (error) {
      if (error.code !== "needs_url") throw error;
      const answer = await ask(t("follow.title"), t("follow.text"), [{ name: "url", label: t("address"), type: "url" }]);
      if (answer) await job.act({ do: tool, target: index, ...answer });
    }
    this.choose("column");
  }

  async adjust(index) {
    const { lit } = this.preview.columns.find((column) => column.name === this.active);
    const [include, exclude] = [this.examples.include, this.examples.exclude].map((list) => list.filter((one) => one !== index));
    (lit.includes(index) ? exclude : include).push(index);
    if (!include.length) include.push(...lit.filter((one) => !exclude.includes(one)).slice(0, 1));
    await this.job.act({ do: "pick", column: this.active, include, exclude });
    this.examples &&= { include, exclude };
  }

  draw() {
    const { job, preview, parts } = this;
    if (!preview?.columns.some((column) => column.name === this.active && !column.carried)) this.active = this.examples = null;
    this.picker.element.hidden = parts.tools.hidden = !preview;
    parts.flow.hidden = !preview || (preview.count === 1 && !preview.paginates && !preview.follows);
    fill(parts.address, this.address());
    fill(parts.head, this.head());
    fill(parts.trouble, !preview && this.trouble());
    fill(parts.table, preview && this.table());
    fill(parts.notes, preview && this.notes());
    if (!preview) return;
    fill(parts.tools, this.tools());
    fill(parts.flow, this.flow());
    this.picker.show(preview.sample);
    const groups = preview.columns.map((column, at) => ({ indexes: column.lit, hue: hueOf(at), strong: column.name === this.active }));
    this.picker.light(groups.filter((group) => group.strong || !this.examples));
    parts.table.querySelector("th.active")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  address() {
    const { job, preview } = this;
    const { pages = [], page } = job.state ?? {};
    const tabs = pages.map((name) => button(name, () => job.show({ page: name }), { "aria-pressed": name === page }));
    const another = () => {
      job.links[page] = (job.links[page] ?? 0) + 1;
      job.show({});
    };
    const onchange = (event) => job.act({ do: "render", on: event.target.checked });
    return [
      pages.length > 1 && h("div.segments", { role: "group", "aria-label": t("build.pages") }, tabs),
      h("div.url.grow", { title: preview?.url }, icon("globe"), h("span.clipped", {}, preview?.url ?? "")),
      page !== pages[0] && button(t("build.another"), another, { kind: "quiet" }),
      preview?.format === "html" && h("label.check", { title: t("home.render") }, h("input", { type: "checkbox", checked: preview.render, onchange, "data-key": "render" }), t("build.render")),
      iconButton("reload", t("build.reload"), () => job.show({ reload: true })),
    ];
  }

  tools() {
    if (this.examples) {
      return [h("span.hint.urgent.grow", {}, t("hint.refine", { name: this.active })), button(t("done"), () => this.choose("column"), { kind: "primary", symbol: "check" })];
    }
    const tools = Object.entries(TOOLS).filter(([tool]) => tool !== "next" || this.canTurn).map(([tool, symbol]) => {
      return button(t(`tool.${tool}`), () => this.choose(tool), { symbol, "aria-pressed": tool === this.tool });
    });
    return [
      h("div.segments.accent", { role: "group", "aria-label": t("build.tools") }, tools),
      h("span.hint", { class: this.tool === "column" ? "" : "urgent", "aria-live": "polite" }, t(`hint.${this.tool}`)),
    ];
  }

  head() {
    const { job, preview } = this;
    return [
      h("h2", {}, t("build.preview")),
      h("span.muted.grow.clipped", { role: "status" }, preview ? t("build.rows", { count: preview.count }) : ""),
      preview && button(t("build.propose"), () => job.act({ do: "propose" }), { kind: "quiet", symbol: "spark", title: t("build.propose_text") }),
      preview && button(t("build.clear"), () => job.act({ do: "clear" }), { kind: "quiet" }),
      iconButton("undo", t("undo"), () => job.undo(), { disabled: !job.past.length }),
      iconButton("redo", t("redo"), () => job.redo(), { disabled: !job.future.length }),
    ];
  }

  flow() {
    const { paginates, next, follows, links } = this.preview;
    const chip = (tool, isSet, works, text, title) => {
      if (!isSet) return h("button.chip", { onclick: () => this.choose(tool) }, icon(TOOLS[tool]), t(`flow.no_${tool}`));
      const remove = iconButton("close", t(`flow.remove_${tool}`), () => this.job.act({ do: tool, target: null }));
      return h("span.chip", { class: works ? "good" : "warn", title }, icon(works ? "check" : "alert"), text, remove);
    };
    return [
      (paginates || this.canTurn) && chip("next", paginates, next, next ? t("flow.next") : t("flow.next_missing"), next),
      chip("follow", follows, links, t("flow.links", { count: links })),
    ];
  }

  table() {
    if (this.preview.needs_rendering) {
      const render = async () => {
        await this.job.act({ do: "render", on: true });
        await this.job.act({ do: "propose" });
      };
      return emptyState("globe", t("build.shell"), t("build.shell_text"), button(t("build.load_rendered"), render, { kind: "primary" }));
    }
    if (!this.preview.count && this.preview.columns.every((column) => column.carried)) return emptyState("pointer", t("build.empty"), t("build.empty_text"));
    return previewTable(this.job, { active: this.active, onselect: (name) => this.select(name, true), onrefine: (column) => this.refine(column) });
  }

  notes() {
    const { failure, outside, notes, hints } = this.preview;
    const texts = notes.map(([problem, rule, count, sample]) => t(`problem.${problem}`, { rule, count, sample }));
    if (outside) texts.push(t("build.outside", { count: outside }));
    if (this.job.draft) texts.push(t("yaml.fix_first"));
    return [failure && t("build.failure", { subject: failure }), ...texts, ...hints].filter(Boolean).map((text) => h("p.notice.warn", {}, icon("alert"), text));
  }

  trouble() {
    const { job } = this;
    if (!job.state || job.pending) return h("div.empty", {}, h("span.spinner"), h("p", {}, t("loading")));
    const { error, secrets } = job.state;
    if (secrets.length) return emptyState("key", t("secrets.title"), t("secrets.text"), button(t("secrets.enter"), () => job.askSecrets(secrets), { kind: "primary" }));
    return emptyState("alert", t("build.trouble"), explained(error),
      button(t("try_again"), () => job.show({ reload: true })),
      h("a.button", { href: jobLink(job.name, "yaml") }, t("build.open_yaml")));
  }
}
