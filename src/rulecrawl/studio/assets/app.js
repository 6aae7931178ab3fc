// The frame around every screen, and which screen the address asks for.

import { jobLink, Refusal, stemOf, takeToken } from "./api.js";
import { buildScreen } from "./build.js";
import { button, fill, h, iconButton } from "./dom.js";
import { homeScreen } from "./home.js";
import { Job } from "./job.js";
import { toast, toasts } from "./overlays.js";
import { resultsScreen } from "./results.js";
import { runButton, runScreen, statePill } from "./run.js";
import { language, t } from "./words.js";
import { yamlScreen } from "./yaml.js";

const SCREENS = { build: buildScreen, yaml: yamlScreen, run: runScreen, results: resultsScreen };

const root = document.documentElement;
const bar = h("header.bar");
const main = h("main");
let job = null;
let tab = null;
let showing = new AbortController();

function switchTheme() {
  localStorage.theme = root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
  dispatchEvent(new Event("theme"));
  drawBar();
}

function switchLanguage() {
  localStorage.language = language === "zh" ? "en" : "zh";
  location.reload();
}

function drawBar() {
  const tabs = Object.keys(SCREENS).map((name) => {
    const current = name === tab ? "page" : null;
    return job && h("a", { href: jobLink(job.name, name), "aria-current": current, "data-key": name }, t(`tab.${name}`));
  });
  fill(
    bar,
    h("div.row", {},
      h("a.brand", { href: "#/", "data-key": "home" }, h("img", { src: "/assets/logo.svg", alt: "" }), "rulecrawl"),
      job && [h("span.slash", { "aria-hidden": true }, "/"), h("h1", {}, stemOf(job.name)), job.status && statePill(job.status.state)]),
    h("nav.tabs", {}, tabs),
    h("div.row.end", {},
      button(t("other_language"), switchLanguage, { kind: "quiet" }),
      iconButton(root.dataset.theme === "dark" ? "sun" : "moon", t("theme"), switchTheme),
      job && runButton(job)),
  );
}

function route() {
  takeToken();
  const [, written, wanted] = location.hash.split("/");
  const name = written && decodeURIComponent(written);
  toasts.replaceChildren();
  showing.abort();
  showing = new AbortController();
  if (job?.name !== name) {
    job?.close();
    job = name ? new Job(name) : null;
    job?.addEventListener("state", drawBar);
  }
  tab = Object.hasOwn(SCREENS, wanted) ? wanted : "build";
  document.title = job ? `${stemOf(name)} · rulecrawl` : "rulecrawl studio";
  drawBar();
  fill(main, job ? SCREENS[tab](job, showing.signal) : homeScreen());
  main.querySelector(".starter textarea")?.focus();
}

root.lang = language === "zh" ? "zh-CN" : "en";
root.dataset.theme = localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
document.body.append(bar, main, toasts);
addEventListener("hashchange", route);
addEventListener("unhandledrejection", (event) => {
  toast(event.reason.message);
  if (event.reason instanceof Refusal) event.preventDefault();
});
route();
