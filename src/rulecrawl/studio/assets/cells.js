// A value in a table cell.

import { h, icon } from "./dom.js";

const PICTURE = /\.(png|jpe?g|gif|webp|avif|svg)$/;
const LONGEST = 400;

function shown(value, files) {
  if (value == null) return h("span.null", {}, "—");
  if (Array.isArray(value)) return value.slice(0, 20).map((item) => h("span.item", {}, shown(item, files)));
  if (typeof value === "object") return JSON.stringify(value).slice(0, LONGEST);
  if (!Object.hasOwn(files, value)) return String(value).slice(0, LONGEST);
  const name = files[value].split("/").at(-1);
  const content = PICTURE.test(name) ? h("img.thumb", { src: files[value], alt: name, loading: "lazy" }) : [icon("file"), name];
  return h("a.file", { href: files[value], download: name }, content);
}

// Each of `pieces` is a text, and whether it matched a search. `instead` stands for the value.
export function cell(value, { files = {}, pieces, active, instead, isNumber } = {}) {
  const content = instead || (pieces?.map(([text, isMatch]) => (isMatch ? h("mark", {}, text) : text)) ?? shown(value, files));
  const kinds = [isNumber && "number", active && "active", pieces && "marked"];
  const title = typeof value === "string" && (instead || value.length > 30) ? value.slice(0, 2000) : null;
  return h("td", { class: kinds.filter(Boolean).join(" "), title }, content);
}

export const isNumeric = (rows, position) => rows.some((row) => typeof row[position] === "number");
