// Builds elements. A string is always text, never markup.

const ICONS = {
  back: "M15 18l-6-6 6-6",
  forward: "M9 18l6-6-6-6",
  down: "M6 9l6 6 6-6",
  ascending: "M12 19V5M6 11l6-6 6 6",
  descending: "M12 5v14M6 13l6 6 6-6",
  play: "M7 4.5v15l12-7.5z",
  pause: "M8 5v14M16 5v14",
  undo: "M9 14L4 9l5-5M4 9h10.5a5.5 5.5 0 010 11H11",
  redo: "M15 14l5-5-5-5M20 9H9.5a5.5 5.5 0 000 11H13",
  reload: "M20 12a8 8 0 11-2.5-5.8L20 8.5M20 3.5v5h-5",
  pointer: "M5 4l15 6.5-6.5 2.5-2.5 7z",
  next: "M5 6l6 6-6 6M13 6l6 6-6 6",
  link: "M10 14a4.5 4.5 0 006.4 0l3-3A4.5 4.5 0 0013 4.6l-1 1M14 10a4.5 4.5 0 00-6.4 0l-3 3a4.5 4.5 0 006.4 6.4l1-1",
  key: "M11 13a4.5 4.5 0 11-6.4 6.4A4.5 4.5 0 0111 13l9-9M16 8l3 3",
  download: "M12 4v11M7 10l5 5 5-5M5 20h14",
  close: "M6 6l12 12M18 6L6 18",
  check: "M5 12.5l4.5 4.5L19 7.5",
  search: "M17 10.5a6.5 6.5 0 11-13 0 6.5 6.5 0 0113 0zM15.5 15.5L20 20",
  moon: "M20 14.5A8.5 8.5 0 019.5 4 8.5 8.5 0 1020 14.5z",
  sun: "M16 12a4 4 0 11-8 0 4 4 0 018 0zM12 2.5v2M12 19.5v2M2.5 12h2M19.5 12h2M5.3 5.3l1.4 1.4M17.3 17.3l1.4 1.4M5.3 18.7l1.4-1.4M17.3 6.7l1.4-1.4",
  table: "M4 5h16v14H4zM4 10h16M10 10v9",
  spark: "M12 3l2.2 6.8L21 12l-6.8 2.2L12 21l-2.2-6.8L3 12l6.8-2.2z",
  alert: "M12 4l9.5 16h-19zM12 10v4.5M12 17.3v.2",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  globe: "M21 12a9 9 0 11-18 0 9 9 0 0118 0zM3 12h18M12 3c5 5 5 13 0 18M12 3c-5 5-5 13 0 18",
  trash: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13",
};

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const entry of Object.entries(value)) element.style.setProperty(...entry);
    else if (name.startsWith("aria-") && value != null) element.setAttribute(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

export function h(description, attributes = {}, ...children) {
  const [tag, ...classes] = description.split(".");
  const element = filled(document.createElement(tag), attributes, children);
  element.classList.add(...classes);
  return element;
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: ICONS[name] }));
}

// Keeps the keyboard's place: focus returns to the new element with the same data-key.
export function fill(parent, ...children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...present(children));
  if (key) parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

export function button(label, onclick, { kind = "", symbol, ...attributes } = {}) {
  const all = { type: "button", class: `button ${kind}`, "data-key": label, onclick, ...attributes };
  return h("button", all, symbol && icon(symbol), label);
}

export function iconButton(symbol, label, onclick, attributes = {}) {
  return button("", onclick, { kind: "quiet square", symbol, title: label, "aria-label": label, "data-key": label, ...attributes });
}

export function emptyState(symbol, title, text, ...actions) {
  return h("div.empty", {}, h("span.emblem", {}, icon(symbol)), h("h3", {}, title), h("p", {}, text), h("div.row", {}, actions));
}

export function debounced(work, milliseconds) {
  let timer;
  return (...values) => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds, ...values);
  };
}
