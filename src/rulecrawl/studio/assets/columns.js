// The preview table, and the settings of each of its columns.

import { cell, isNumeric } from "./cells.js";
import { button, h, icon } from "./dom.js";
import { popover, toast } from "./overlays.js";
import { hueOf } from "./picker.js";
import { t } from "./words.js";

const TYPES = ["text", "int", "number", "bool", "url", "date", "datetime"];
const PARTS = ["text", "link", "image"];

function settings(job, column, onrefine, close) {
  const name = h("input", { value: column.name, required: true });
  // What the column is called once the renames so far are done.
  let called = Promise.resolve(column.name);
  const rename = () => {
    const to = name.value.trim();
    called = called.then(async (old) => {
      if (!to || to === old) return old;
      const refused = (error) => (toast(error.message), old);
      return job.act({ do: "rename", column: old, to }).then(() => to, refused);
    });
  };
  name.addEventListener("change", rename);
  name.addEventListener("keydown", (event) => event.key === "Escape" && (name.value = ""));
  const change = async (action) => job.act({ ...action, column: await called });
  const act = (action) => {
    close();
    return change(action);
  };
  const onsubmit = (event) => {
    event.preventDefault();
    close();
  };
  const choices = ["", ...TYPES].map((type) => h("option", { value: type, selected: type === (column.type ?? "") }, t(`type.${type || "none"}`)));
  const onchange = (event) => change({ do: "type", type: event.target.value || null });
  const mark = (which, label, text) => {
    const toggle = (event) => change({ do: "mark", mark: which, on: event.target.checked });
    return h("label.check", {}, h("input", { type: "checkbox", checked: column[which], onchange: toggle }), h("span", {}, label, h("small", {}, text)));
  };
  const parts = PARTS.map((part) => button(t(`part.${part}`), () => act({ do: "pick", include: column.lit.slice(0, 1), part })));
  const refine = async () => {
    close();
    onrefine({ ...column, name: await called });
  };
  return [
    h("form", { onsubmit }, h("label.field", {}, t("column.name"), name)),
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
  const numeric = columns.map((_, position) => isNumeric(rows, position));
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
    const kinds = [column.name === active && "active", numeric[position] && "number", column.carried && "carried"];
    const attributes = { onclick: open, disabled: column.carried, "data-key": `column ${position}`, "aria-haspopup": "dialog" };
    return h("th", { scope: "col", class: kinds.filter(Boolean).join(" "), style: { "--hue": hueOf(position) } },
      h("button.heading", attributes, h("span.name", {}, h("span.swatch"), column.name, marks), h("small", {}, facts)));
  };
  // Whole addresses would push the other columns out of sight.
  const stems = [new URL(".", url).href, new URL("/", url).href];
  const brief = (value, column) => {
    if (typeof value !== "string" || !/^https?:/.test(value)) return null;
    if (column.pictures) return h("img.thumb", { src: `/view/${sample}/asset?url=${encodeURIComponent(value)}`, alt: value, loading: "lazy" });
    const stem = stems.find((one) => value.startsWith(one));
    return stem && h("span.muted", {}, `…/${value.slice(stem.length)}`);
  };
  const cells = (row) => row.map((value, at) => cell(value, { active: columns[at].name === active, instead: brief(value, columns[at]), isNumber: numeric[at] }));
  if (count === 1 && columns.length > 3) {
    // One row reads better downwards.
    return h("table.grid.record", {}, h("tbody", {}, cells(rows[0]).map((value, at) => h("tr", {}, heading(columns[at], at), value))));
  }
  return h("table.grid", {},
    h("thead", {}, h("tr", {}, h("td.index"), columns.map(heading))),
    h("tbody", {}, rows.map((row, at) => h("tr", {}, h("td.index", {}, at + 1), cells(row)))));
}
