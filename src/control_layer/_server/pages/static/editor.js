// The prompt editor. The text is a plain textarea; a copy behind it carries the colours.

import { word } from "./words.js";

const LINT_PAUSE_MS = 350;
const MARKED = /^( {0,3}#{1,2}[ \t].*)|^(\((?:Write here|Напишите здесь): .*)|(\{[\p{L}_][\p{L}\p{N}_]*\})/gmu;

const byId = (id) => document.getElementById(id);
const form = byId("editor");
const { body, examples: storedExamples, question: storedQuestion } = form.elements;
const backdrop = form.querySelector(".sheet pre");
const examples = JSON.parse(storedExamples.value);
const question = JSON.parse(storedQuestion.value);
let fields = [];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function paintedLine(line) {
  const pieces = [];
  let from = 0;
  for (const { 0: text, 1: heading, 2: hint, index } of line.matchAll(MARKED)) {
    const className = heading ? "heading" : hint ? "muted" : "info";
    pieces.push(line.slice(from, index), element(heading || hint ? "span" : "mark", { className }, text));
    from = index + text.length;
  }
  return element("div", {}, ...pieces, `${line.slice(from)}\n`);
}

function paint() {
  const lines = body.value.split("\n");
  const shown = [...backdrop.children];
  const same = (a, b) => `${lines.at(a)}\n` === shown.at(b).textContent;
  const shared = Math.min(lines.length, shown.length);
  let [head, tail] = [0, 0];
  while (head < shared && same(head, head)) head++;
  while (head + tail < shared && same(-1 - tail, -1 - tail)) tail++;
  for (const stale of shown.slice(head, shown.length - tail)) stale.remove();
  const next = backdrop.children[head] ?? null;
  for (const line of lines.slice(head, lines.length - tail)) backdrop.insertBefore(paintedLine(line), next);
}

function store() {
  storedExamples.value = JSON.stringify(examples);
  storedQuestion.value = JSON.stringify(question);
  form.dispatchEvent(new Event("input"));
}

function boundField(label, holder, name, className = "") {
  const area = element("textarea", { value: holder[name] ?? "", className: `growing ${className}` });
  area.addEventListener("input", (event) => {
    event.stopPropagation();
    holder[name] = area.value;
    store();
  });
  return element("label", { className: "field" }, element("span", {}, label), area);
}

// Text under a placeholder that has left the prompt stays in sight until it is emptied.
function questionFields(given) {
  const names = new Set([...fields, ...Object.keys(given).filter((name) => given[name])]);
  return [...names].map((name) => boundField(name === "input" ? word("input") : element("code", {}, `{${name}}`), given, name));
}

function showExamples() {
  byId("example-count").textContent = examples.length;
  const cards = examples.map((example, n) => {
    const remove = element("button", { type: "button", className: "quiet small push" }, word("remove"));
    remove.addEventListener("click", () => {
      if (example.reply && !confirm(word("removeExample", { number: n + 1 }))) return;
      examples.splice(n, 1);
      showExamples();
      store();
      byId("add-example").focus();
    });
    const name = word("example", { number: n + 1 });
    const title = element("div", { className: "row" }, element("h3", {}, name), remove);
    const reply = boundField(word("rightAnswer"), example, "reply", "mono");
    const box = { className: "example stack tight", role: "group", ariaLabel: name };
    return element("div", box, title, ...questionFields(example.given), reply);
  });
  byId("examples").replaceChildren(...cards);
}

function addExample(example) {
  examples.push(example);
  showExamples();
  store();
  form.querySelector("[aria-controls=examples-panel]").click();
  byId("examples").lastChild.querySelector("textarea").focus();
}

function showFields(names) {
  if (names.join() === fields.join()) return;
  fields = names;
  byId("question").replaceChildren(...questionFields(question));
  showExamples();
}

let lintTimer;
let latestLint;
let linted;

async function lint() {
  const data = new FormData(form);
  const content = JSON.stringify(["role", "body", "json_schema", "examples", "settings"].map((n) => data.get(n)));
  if (content === linted) return;
  const mine = (latestLint = Symbol());
  const headers = { "x-requested-with": "fetch" };
  linted = content;
  try {
    const response = await fetch("/prompts/lint", { method: "POST", body: data, headers });
    if (!response.ok) throw new Error("Refused.", { cause: (await response.json()).error.message });
    const html = await response.text();
    if (mine !== latestLint) return;
    const focused = [...byId("lint").querySelectorAll("button")].indexOf(document.activeElement);
    byId("lint").innerHTML = html;
    byId("lint").querySelectorAll("button")[focused]?.focus();
    showFields(form.querySelector("[data-fields]").dataset.fields.split(" "));
  } catch (error) {
    if (mine !== latestLint) return;
    linted = null;
    byId("lint").replaceChildren(element("p", { className: "padded muted" }, word("noLint"), " ", error.cause ?? ""));
  }
}

function goTo({ line, adds }) {
  const lines = body.value.split("\n");
  const offset = lines.slice(0, line).reduce((sum, text) => sum + text.length + 1, 0);
  body.focus({ preventScroll: true });
  body.setSelectionRange(offset, offset);
  if (adds) {
    // Unlike setting the value, this can be undone.
    document.execCommand("insertText", false, `${line < lines.length ? "" : "\n"}## ${adds}\n\n\n`);
    body.setSelectionRange(body.selectionStart - 2, body.selectionStart - 2);
  }
  form.querySelector(".editor-text").scrollTop = backdrop.children[line].offsetTop - 12;
}

body.addEventListener("input", paint);
form.addEventListener("input", () => {
  clearTimeout(lintTimer);
  lintTimer = setTimeout(lint, LINT_PAUSE_MS);
});
// What was typed during the save is a draft of the version just saved. Before drafts.js hears.
form.addEventListener("accepted", ({ detail: { sent, location } }) => {
  const id = location.split("/").pop();
  const role = sent.get("role").trim();
  const query = new URLSearchParams({ role, grandparent: sent.get("parent") });
  Object.assign(form.dataset, {
    draft: form.dataset.draftOfVersion + id,
    draftList: form.dataset.listOfRole + role,
    draftTitle: word("named", { name: sent.get("name"), id: id.slice(0, 8) }),
    draftPage: `${location}/edit?${query}`,
  });
}, true);
byId("golden")?.addEventListener("change", ({ target }) => {
  Object.assign(question, JSON.parse(target.value));
  byId("question").replaceChildren(...questionFields(question));
  store();
});
form.addEventListener("formdata", ({ formData }) => {
  formData.set("question", JSON.stringify(Object.fromEntries(fields.map((name) => [name, question[name] ?? ""]))));
});
form.addEventListener("click", ({ target }) => {
  if (target.closest("[data-line]")) goTo(target.closest("[data-line]").dataset);
  if (target.id === "add-example") addExample({ given: Object.fromEntries(fields.map((name) => [name, ""])), reply: "" });
  if (target.id === "keep") addExample(JSON.parse(target.dataset.pair));
});
document.addEventListener("keydown", (event) => {
  // By the key's place, so that it works in a Russian layout too.
  const button = (event.ctrlKey || event.metaKey) && byId({ KeyS: "save", Enter: "try" }[event.code]);
  if (!button) return;
  event.preventDefault();
  if (button.id === "try") form.querySelector("[aria-controls=playground-panel]").click();
  button.click();
});

paint();
lint();
