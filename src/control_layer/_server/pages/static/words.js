// A script's words come from its page, in the page's language: see `ui.words`.

export function word(name, values = {}) {
  const text = document.querySelector(`template[data-word="${name}"]`).content.textContent;
  return text.replace(/\{(\w+)\}/g, (whole, key) => values[key] ?? whole);
}
