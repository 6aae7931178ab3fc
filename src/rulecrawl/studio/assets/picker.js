// The frame that shows a sample, lights up matches, and reports what the user picks.
// No script runs inside it: these listeners belong to the app.

import { h } from "./dom.js";
import { t } from "./words.js";

const HUES = [262, 160, 35, 330, 205, 95, 10, 290];
export const hueOf = (position) => HUES[position % HUES.length];

const SMALLEST = 0.6;
const STYLE = `
  [data-rc] { cursor: crosshair !important; }
  [data-rc-lit] {
    outline: 1.5px solid hsl(var(--rc-hue) 70% 52% / .7) !important; outline-offset: 1px !important;
    box-shadow: inset 0 0 0 100vmax hsl(var(--rc-hue) 85% 58% / .11) !important; border-radius: 3px;
  }
  [data-rc-lit="strong"] {
    outline: 2px solid hsl(var(--rc-hue) 75% 50%) !important;
    box-shadow: inset 0 0 0 100vmax hsl(var(--rc-hue) 85% 58% / .26) !important;
  }
  :is(td, th)[data-rc-lit] { outline-offset: -2px !important; }
  [data-rc-at] { outline: 2px dashed #6366f1 !important; outline-offset: 2px !important; }`;

const indexOf = (element) => Number(element.dataset.rc);
const hasText = (element) => [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());

export class Picker {
  #frame = null;
  #sample = null;
  #elements = new Map();
  #stops = null;
  #current = null;
  #groups = [];
  #lit = [];
  #spoken = h("span.unseen", { "aria-live": "polite" });

  constructor(onpick, onkey, signal) {
    this.onpick = onpick;
    this.onkey = onkey;
    const onkeydown = (event) => this.#press(event);
    this.element = h("div.picker", { tabindex: 0, role: "application", "aria-label": t("build.keys"), onkeydown }, this.#spoken, h("span.keys", { "aria-hidden": true }, t("build.keys")));
    addEventListener("theme", () => this.#follow(), { signal });
  }

  show(sample) {
    if (sample === this.#sample) return;
    this.#sample = sample;
    this.#elements = new Map();
    this.#stops = this.#current = null;
    this.#frame?.remove();
    delete this.element.dataset.ready;
    const frame = h("iframe", { sandbox: "allow-same-origin", src: `/view/${sample}/`, title: t("build.page"), tabindex: -1 });
    this.element.append((this.#frame = frame));
    // Its load event would wait for every picture.
    const watch = () => {
      const page = frame.contentDocument;
      if (page?.URL.includes(sample) && page.readyState !== "loading") this.#adopt(page);
      else if (this.#frame === frame && frame.isConnected) setTimeout(watch, 20);
    };
    setTimeout(watch);
  }

  // Each group is { indexes, hue, strong }.
  light(groups) {
    this.#groups = groups;
    for (const element of this.#lit.splice(0)) delete element.dataset.rcLit;
    for (const { indexes, hue, strong } of groups.toReversed().sort((a, b) => a.strong - b.strong)) {
      for (const element of indexes.map((index) => this.#elements.get(index)).filter(Boolean)) {
        element.dataset.rcLit = strong ? "strong" : "";
        element.style?.setProperty("--rc-hue", hue);
        this.#lit.push(element);
      }
    }
  }

  // Scrolls to the first of these, unless one is in sight.
  reveal(indexes) {
    const elements = indexes.map((index) => this.#elements.get(index)).filter(Boolean);
    const isInSight = (element) => {
      const { top, bottom } = element.getBoundingClientRect();
      return bottom > 0 && top < this.#frame.clientHeight;
    };
    if (!elements.some(isInSight)) elements[0]?.scrollIntoView({ block: "center" });
  }

  #adopt(page) {
    const sheet = new page.defaultView.CSSStyleSheet();
    sheet.replaceSync(STYLE);
    page.adoptedStyleSheets = [sheet];
    for (const element of page.querySelectorAll("[data-rc]")) this.#elements.set(indexOf(element), element);
    const under = (event) => event.target.closest?.("[data-rc]");
    page.addEventListener("mouseover", (event) => this.#point(under(event)));
    page.addEventListener("mouseout", () => this.#point(null));
    page.addEventListener("keydown", (event) => this.#press(event) || this.onkey(event));
    page.addEventListener("auxclick", (event) => event.preventDefault());
    page.addEventListener("click", (event) => {
      if (!under(event)) return;
      event.preventDefault();
      this.#pick(under(event));
    });
    this.#follow();
    this.#fit();
    page.defaultView.addEventListener("load", () => this.#fit());
    this.light(this.#groups);
    this.reveal(this.#groups.flatMap((group) => group.indexes));
    this.element.dataset.ready = "";
  }

  // A page of a fixed width is shrunk until it fits.
  #fit() {
    const page = this.#frame.contentDocument;
    if (!page?.documentElement.dataset.rc || !page.scrollingElement) return;
    const { scrollWidth, clientWidth } = page.scrollingElement;
    if (scrollWidth > clientWidth) this.#frame.style.setProperty("--scale", Math.max(this.element.clientWidth / (scrollWidth + 20), SMALLEST));
  }

  // Trees and sheets take the app's theme. A site's page keeps its own look.
  #follow() {
    const root = this.#frame?.contentDocument?.documentElement;
    if (root) root.dataset.rcTheme = document.documentElement.dataset.theme;
  }

  #pick(element) {
    this.onpick(indexOf(element));
  }

  #point(element) {
    if (this.#current) delete this.#current.dataset.rcAt;
    this.#current = element;
    if (element) element.dataset.rcAt = "";
  }

  #press(event) {
    const at = this.#current;
    if (event.key === "Enter" && at) this.#pick(at);
    else {
      const next = this.#neighbour(event.key, at);
      if (!next) return false;
      this.#point(next);
      next.scrollIntoView({ block: "center" });
      this.#spoken.textContent = (next.textContent.trim() || next.getAttribute("alt") || next.localName).slice(0, 120);
    }
    event.preventDefault();
    return true;
  }

  #neighbour(key, at) {
    this.#stops ??= [...this.#elements.values()].filter((element) => {
      return (hasText(element) || element.matches("img, a")) && element.getClientRects().length;
    });
    const [stops, place] = [this.#stops, at ? indexOf(at) : -1];
    const after = stops.filter((element) => indexOf(element) > place);
    const before = stops.filter((element) => indexOf(element) < place).reverse();
    return {
      ArrowDown: after[0],
      ArrowUp: before[0],
      PageDown: after.slice(0, 10).at(-1),
      PageUp: before.slice(0, 10).at(-1),
      Home: stops[0],
      End: stops.at(-1),
      ArrowLeft: at?.parentElement?.closest("[data-rc]"),
      ArrowRight: at?.querySelector("[data-rc]"),
    }[key];
  }
}
