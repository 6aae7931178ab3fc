// The preview table, and the settings of each of its columns.

import { cell, isNumeric } from "./cells.js";
import { button, h, icon } from "./dom.js";
import { popover } from "./overlays.js";
import { hueOf } from "./picker.js";
import { t } from "./words.js";

const TYPES = ["text", "int", "number", "bool", "url", "date", "datetime"];
const PARTS = ["text", "link", "image"];

function settings(job, column, onrefine, close) {
  const act = (action) => {
    close();
    return job.act({ ...action, column: column.name });
  };
  const name = h("input", { value: column.name, required: true });
  const onsubmit = (event) => {
    event.preventDefault();
    act({ do: "rename", to: name.value });
  };
  const choices = ["", ...TYPES].map((type) => h("option", { value: type, selected: type === (column.type ?? "") }, t(`type.${type || "none"}`)));
  const onchange = (event) => job.act({ do: "type", column: column.name, type: event.target.value || null });
  const mark = (which, label, text) => {
    const toggle = (event) => job.act({ do: "mark", column: column.name, mark: which, on: event.target.checked });
    return h("label.check", {}, h("input", { type: "checkbox", checked: column[which], onchange: toggle }), h("span", {}, label, h("small", {}, text)));
  };
  const parts = PARTS.map((part) => button(t(`part.${part}`), () => act({ do: "pick", include: column.lit.slice(0, 1), part })));
  const refine = () => {
    close();
    onrefine(column);
  };
  return [
    h("form.row.bottom", { onsubmit }, h("label.field.grow", {}, t("column.name"), name), h("button.button", {}, t("column.rename"))),
    h("label.field", {}, t("column.type"), h("select", { onchange }, choices)),
    job.state.preview.format === "html" && column.lit.length > 0 && h("div.field", {}, t("column.part"), h("div.row.even", {}, parts)),
    mark("key", t("column.key"), t("column.key_text")),
    mark("download", t("column.download"), t("column.download_text")),
    h("div.row.even.divided", {},
      onrefine && column.lit.length > 0 && button(t("column.refine"), refine, { symbol: "pointer" }),
      button(t("column.remove"), () => act({ do: "remove" }), { kind: "danger", symbol: "trash" })),
  ];
}

export function previewTable(job, { active, onselect, onrefine } = {}) {
  const { columns, rows, count, sample, url } = job.state.preview;
  const heading = (column, position) => {
    const open = () => {
      onselect?.(column.name);
      // Selecting has drawn the table again, and later edits will too.
      const anchor = () => document.querySelector(`[data-key="column ${position}"]`);
      popover(anchor, column.name, (close) => settings(job, column, onrefine, close));
    };
    const isShort = column.filled < count;
    const facts = [
      column.carried ? t("column.carried") : t(`type.${column.type ?? "none"}`),
      isShort && h("span.short", { title: t("column.filled") }, ` · ${column.filled}/${count}`),
    ];
    const marks = [column.key && icon("key"), column.download && icon("download"), !column.carried && icon("down")];
    const kinds = [column.name === active && "active", isNumeric(rows, position) && "number", column.carried && "carried"];
    const attributes = { onclick: open, disabled: column.carried, "data-key": `column ${position}`, "aria-haspopup": "dialog" };
    return h("th", { scope: "col", class: kinds.filter(Boolean).join(" "), style: { "--hue": hueOf(position) } },
      h("button.heading", attributes, h("span.name", {}, h("span.swatch"), column.name, marks), h("small", {}, facts)));
  };
  // Whole addresses would push the other columns out of sight.
  const site = new URL(url).origin;
  const brief = (value, column) => {
    if (typeof value !== "string" || !/^https?:/.test(value)) return null;
    if (column.pictures) return h("img.thumb", { src: `/view/${sample}/asset?url=${encodeURIComponent(value)}`, alt: value, loading: "lazy" });
    return value.startsWith(`${site}/`) && h("span.muted", {}, `…${value.slice(site.length)}`);
  };
  const cells = (row) => row.map((value, at) => cell(value, { active: columns[at].name === active, instead: brief(value, columns[at]) }));
  if (count === 1 && columns.length > 3) {
    // One row reads better downwards.
    return h("table.grid.record", {}, h("tbody", {}, cells(rows[0]).map((value, at) => h("tr", {}, heading(columns[at], at), value))));
  }
  return h("table.grid", {},
    h("thead", {}, h("tr", {}, h("td.index"), columns.map(heading))),
    h("tbody", {}, rows.map((row, at) => h("tr", {}, h("td.index", {}, at + 1), cells(row)))));
}
