// The records: browse, sort, search and download.

import { cell, isNumeric } from "./cells.js";
import { button, debounced, emptyState, fill, h, icon, iconButton } from "./dom.js";
import { number, t } from "./words.js";

const FORMATS = { xlsx: "Excel", csv: "CSV", json: "JSON" };

export function downloadButtons(job, table) {
  const buttons = Object.entries(FORMATS).map(([format, label]) => {
    const download = async ({ currentTarget }) => {
      if (currentTarget.ariaBusy) return;
      currentTarget.ariaBusy = true;
      const { url } = await job.call("export", { format, table }).finally(() => (currentTarget.ariaBusy = null));
      location.assign(url);
    };
    return button(label, download, { symbol: format === "xlsx" && "download", "aria-label": t("results.download", { format: label }) });
  });
  return h("div.joined", {}, buttons);
}

function searchBox(suggest, onsearch) {
  const list = h("ul.suggestions", { id: "suggestions", role: "listbox", hidden: true });
  const input = h("input", {
    type: "search", role: "combobox", autocomplete: "off", placeholder: t("results.search"),
    "aria-label": t("results.search"), "aria-controls": "suggestions", "aria-expanded": false,
  });
  let [texts, chosen, asked] = [[], -1, 0];
  const draw = () => {
    list.hidden = !texts.length;
    input.ariaExpanded = texts.length > 0;
    input.setAttribute("aria-activedescendant", chosen < 0 ? "" : `suggestion-${chosen}`);
    fill(list, texts.map((text, at) => h("li", { id: `suggestion-${at}`, role: "option", "aria-selected": at === chosen, onmousedown: () => take(text) }, text)));
  };
  const dismiss = () => {
    [texts, chosen, asked] = [[], -1, asked + 1];
    draw();
  };
  const take = (text) => {
    input.value = text;
    dismiss();
    onsearch(text);
  };
  const typed = debounced(async (turn) => {
    const text = input.value;
    const found = text.trim() ? await suggest(text) : [];
    if (text === input.value) onsearch(text, found.length > 0 && turn === asked);
    if (turn !== asked) return;
    [texts, chosen] = [found, -1];
    draw();
  }, 150);
  input.addEventListener("input", (event) => event.isComposing || typed(++asked));
  input.addEventListener("compositionend", () => typed(++asked));
  input.addEventListener("blur", dismiss);
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (event.key === "Enter") take(texts[chosen] ?? input.value);
    else if (event.key === "Escape" && texts.length) dismiss();
    else if (step) chosen = Math.max(-1, Math.min(texts.length - 1, chosen + step));
    else return;
    event.preventDefault();
    draw();
  });
  return h("div.search", {}, icon("search"), input, list);
}

function grid({ columns, rows, marks, files }, query, load) {
  const numeric = columns.map((_, position) => isNumeric(rows, position));
  const heading = (name, position) => {
    const order = !marks && name === query.sort ? (query.descending ? "descending" : "ascending") : null;
    const onclick = () => load({ sort: order === "descending" ? null : name, descending: order === "ascending" });
    return h("th", { scope: "col", "aria-sort": order, class: numeric[position] && "number" },
      h("button.heading", { onclick, disabled: Boolean(marks), "data-key": `column ${position}` }, h("span.name", {}, name, order && icon(order))));
  };
  const line = (row, at) => {
    const cells = row.map((value, position) => cell(value, { files, pieces: marks?.[at][position], isNumber: numeric[position] }));
    return h("tr", {}, h("td.index", {}, number(query.offset + at + 1)), cells);
  };
  return h("table.grid", {}, h("thead", {}, h("tr", {}, h("td.index"), columns.map(heading))), h("tbody", {}, rows.map(line)));
}

function pager({ rows, total, size }, { offset }, load) {
  const range = { first: offset + 1, last: offset + rows.length, total };
  // A search does not count its hits before its last page.
  const isCounted = total !== null;
  const pages = Math.max(Math.ceil(total / size), 1);
  const onchange = (event) => load({ offset: (Math.min(Math.max(Math.floor(event.target.value) || 1, 1), pages) - 1) * size });
  return [
    h("span.muted.grow", { role: "status" }, rows.length ? (isCounted ? t("results.range", range) : t("results.best", range)) : ""),
    iconButton("back", t("results.previous"), () => load({ offset: offset - size }), { disabled: !offset }),
    isCounted && [
      h("input.page", { type: "number", min: 1, max: pages, value: offset / size + 1, onchange, "aria-label": t("results.page"), "data-key": "page" }),
      h("span.muted", {}, `/ ${number(pages)}`),
    ],
    iconButton("forward", t("results.next"), () => load({ offset: offset + size }), { disabled: isCounted && range.last >= total }),
  ];
}

export function resultsScreen(job, signal) {
  const query = { table: null, offset: 0, sort: null, descending: false, search: "" };
  const [tables, actions, body, foot] = [h("div.row"), h("div.row"), h("div.scroll.grow"), h("div.toolbar.foot")];
  const search = searchBox((text) => job.call("suggest", { table: query.table, search: text }), (text, isHalfTyped) => load({ search: text }, isHalfTyped));
  const head = h("div.toolbar", {}, tables, search, h("span.grow"), actions);
  const element = h("div.results", {}, h("section.card.pane", {}, head, body, foot));
  let [asked, seen] = [0, null];

  async function load(changes, isHalfTyped = false) {
    const wanted = { ...query, offset: 0, ...changes };
    const turn = ++asked;
    element.ariaBusy = true;
    const found = await job.call("records", wanted).finally(() => (element.ariaBusy = turn !== asked));
    // Half a word finds nothing, but its suggestions will.
    if (turn !== asked || (isHalfTyped && !found.rows.length)) return;
    Object.assign(query, wanted, { table: found.table });
    head.hidden = false;
    foot.hidden = !found.rows.length && !query.offset;
    const tabs = Object.keys(found.tables).map((table) => button(table, () => load({ table, sort: null }), { "aria-pressed": table === found.table }));
    fill(tables, tabs.length > 1 && h("div.segments", {}, tabs));
    fill(actions, job.isActive && iconButton("reload", t("results.refresh"), () => load({ offset: query.offset })), downloadButtons(job, found.table));
    fill(body, found.rows.length ? grid(found, query, load) : emptyState("search", t("results.none"), t("results.none_text")));
    fill(foot, pager(found, query, load));
    body.scrollTop = 0;
  }

  // Rows do not move under the reader while a crawl runs, only when it stops.
  const follow = () => {
    if (!job.status) return;
    const now = job.status.records ? job.status.state : "empty";
    if (now === seen) return;
    seen = now;
    if (now !== "empty") return load({ offset: query.offset });
    fill(body, emptyState("table", t("results.empty"), t("results.empty_text")));
  };
  head.hidden = foot.hidden = true;
  job.addEventListener("status", follow, { signal });
  follow();
  return element;
}
