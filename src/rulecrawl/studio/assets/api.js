// Calls the server.

import { explained } from "./words.js";

export class Refusal extends Error {
  constructor(error) {
    super(explained(error));
    this.code = error.code;
    this.subject = error.subject;
  }
}

// The address that the command printed carries the token. It is kept for this port alone.
export function takeToken() {
  if (!location.hash.startsWith("#token=")) return;
  localStorage.token = location.hash.slice("#token=".length);
  history.replaceState(null, "", "#/");
}

// Counts and places arrive as numbers. An id past 2^53 must not be rounded on its way to a cell.
function exact(_, value, context) {
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
}

export async function call(path, body) {
  let answer;
  try {
    const response = await fetch(`/api/${path}`, {
      method: body ? "POST" : "GET",
      headers: { Authorization: `Bearer ${localStorage.token}` },
      body: body && JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = response.headers.get("Content-Type")?.includes("json");
    answer = isJson ? JSON.parse(text, exact) : { error: { code: "server", subject: text } };
    if (response.ok) return answer;
  } catch {
    throw new Refusal({ code: "offline" });
  }
  throw new Refusal(answer.error);
}

export const jobPath = (name, action) => `jobs/${encodeURIComponent(name)}/${action}`;
export const jobLink = (name, tab) => `#/${encodeURIComponent(name)}/${tab}`;
export const stemOf = (name) => name.replace(/\.[^.]+$/, "");
