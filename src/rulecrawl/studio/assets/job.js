// One open job: its text and preview ("change" events), and its crawl ("status" events, and
// "state" when it starts or stops).

import { call, jobLink, jobPath } from "./api.js";
import { ask, toasts } from "./overlays.js";
import { t } from "./words.js";

const ACTIVE = ["running", "pausing", "elsewhere"];

export class Job extends EventTarget {
  state = null;
  status = null;
  // YAML that has a mistake, and so is not saved.
  draft = null;
  // For each page type, which link is its sample.
  links = {};
  past = [];
  future = [];
  pending = 0;
  #queue = Promise.resolve();
  #timer = null;
  #isOpen = true;

  constructor(name) {
    super();
    this.name = name;
    this.show({});
    this.#poll();
  }

  get isActive() {
    return ACTIVE.includes(this.status?.state);
  }

  close() {
    this.#isOpen = false;
  }

  call(action, body) {
    return call(jobPath(this.name, action), body);
  }

  show(request) {
    return this.#inTurn(() => this.#send(request));
  }

  // Takes { action } or { text }.
  change(request) {
    return this.#inTurn(async () => {
      const before = this.state;
      toasts.replaceChildren();
      await this.#send(request);
      if (this.state.text === before.text) return;
      this.past.push(before);
      this.future = [];
    });
  }

  act(action) {
    return this.change({ action });
  }

  undo() {
    return this.#travel("past", "future");
  }

  redo() {
    return this.#travel("future", "past");
  }

  async askSecrets(names) {
    const inputs = names.map((name) => ({ name, label: name, type: "password" }));
    const values = await ask(t("secrets.title"), t("secrets.text"), inputs);
    if (!values) return false;
    await this.call("secrets", values);
    await this.show({});
    return true;
  }

  async run(mode) {
    this.dispatchEvent(new Event("save"));
    await this.#queue;
    if (this.draft) throw new Error(t("yaml.fix_first"));
    if (this.state?.secrets.length && !(await this.askSecrets(this.state.secrets))) return;
    this.#report(await this.call("run", { mode }));
    location.hash = jobLink(this.name, "run");
  }

  async pause() {
    this.#report(await this.call("pause", {}));
  }

  #travel(from, to) {
    return this.#inTurn(async () => {
      if (!this[from].length) return;
      const [before, { text, page }] = [this.state, this[from].at(-1)];
      await this.#send({ text, page });
      this[from].pop();
      this[to].push(before);
    });
  }

  // Each edit builds on the one before, however fast the clicks come.
  #inTurn(work) {
    this.pending += 1;
    this.dispatchEvent(new Event("busy"));
    const done = this.#queue.then(work).finally(() => {
      this.pending -= 1;
      this.dispatchEvent(new Event("busy"));
      this.dispatchEvent(new Event("change"));
    });
    this.#queue = done.catch(() => {});
    return done;
  }

  async #send(request) {
    const { page, revision } = this.state ?? {};
    try {
      this.state = await this.call("edit", { page, revision, links: this.links, ...request });
      if (request.action) this.links = this.state.links;
      if (request.action || request.text) this.draft = null;
    } catch (error) {
      if (error.code === "changed") this.state = await this.call("edit", { page });
      this.state ??= { text: "", pages: [], secrets: [], error: { message: error.message } };
      throw error;
    }
  }

  async #poll() {
    if (!this.#isOpen) return;
    try {
      this.#report(await this.call("status"));
    } catch (error) {
      this.#report({ state: error.code === "offline" ? "offline" : "broken", error: error.message });
    }
  }

  #report(status) {
    const isNews = JSON.stringify(status) !== JSON.stringify(this.status);
    const hasTurned = status.state !== this.status?.state;
    this.status = status;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#poll(), this.isActive ? 500 : 4000);
    if (hasTurned) this.dispatchEvent(new Event("state"));
    if (isNews) this.dispatchEvent(new Event("status"));
  }
}
