// A change and its quote light up together, and a document is decided by keyboard.

const text = document.getElementById("text");

function showQuote(mark) {
  if (!mark) return;
  const [quote, pane] = [mark, text].map((it) => it.getBoundingClientRect());
  if (quote.top < pane.top || quote.bottom > pane.bottom) text.scrollTop += quote.top - pane.top - pane.height / 3;
}

function choose(number) {
  for (const lit of document.querySelectorAll(".chosen")) lit.classList.remove("chosen");
  const both = document.querySelectorAll(`[data-card="${number}"], [data-cards~="${number}"]`);
  for (const element of both) element.classList.add("chosen");
  return text?.querySelector(".chosen");
}

function followAddress() {
  const target = document.getElementById(location.hash.slice(1));
  const number = target?.closest("[data-card]")?.dataset.card ?? target?.dataset.number;
  if (number) showQuote(choose(number));
}

for (const kind of ["click", "focusin"]) {
  document.addEventListener(kind, ({ target }) => {
    const card = target.closest("[data-card]:not(.chosen)");
    if (card) showQuote(choose(card.dataset.card));
  });
}
text?.addEventListener("click", ({ target }) => {
  if (!target.dataset.cards || !getSelection().isCollapsed) return;
  choose(target.dataset.cards.split(" ").at(-1));
  document.querySelector(".change.chosen")?.scrollIntoView({ block: "nearest" });
});
addEventListener("hashchange", followAddress);
showQuote(text?.querySelector("mark"));
followAddress();

// A letter presses what has it in `aria-keyshortcuts`. In a layout with other letters, its key does.
document.addEventListener("keydown", (event) => {
  const isTyping = event.target.closest("input, textarea, select, [contenteditable]");
  const isModified = event.ctrlKey || event.metaKey || event.altKey;
  if (isTyping || isModified || event.repeat || document.querySelector("dialog[open]")) return;
  const letter = /^[a-z]$/i.test(event.key) ? event.key : /^\p{L}$/u.test(event.key) && event.code.match(/^Key(.)$/)?.[1];
  const control = letter && document.querySelector(`[aria-keyshortcuts="${letter.toUpperCase()}"]`);
  if (!control) return;
  event.preventDefault();
  control.click();
});
