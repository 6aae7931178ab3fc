// The app's text, in the user's language.

export const language = localStorage.language ?? (navigator.language.startsWith("zh") ? "zh" : "en");

const words = await (await fetch(`/assets/${language === "zh" ? "zh" : "en"}.json`)).json();
const numbers = new Intl.NumberFormat(language, { maximumFractionDigits: 1 });

export const number = (value) => numbers.format(value);

// "{count} row|{count} rows" has a form for one and a form for any other count.
export function t(key, values = {}) {
  const forms = (words[key] ?? key).split("|");
  return forms.at(values.count === 1 ? 0 : -1).replace(/\{(\w+)\}/g, (_, name) => {
    return typeof values[name] === "number" ? number(values[name]) : values[name];
  });
}

export function explained({ code, reason, message, subject }) {
  if (reason) return `${t(`reason.${reason}`)} — ${subject}`;
  return `error.${code}` in words ? t(`error.${code}`, { subject }) : message;
}
