// Sends each POST form. What was typed stays when it fails, and nothing is done twice.
//
// A form that worked gets the event `accepted`, with the FormData that was sent in `detail.sent`.
// One that did not gets `refused`.

import { word } from "./words.js";

const TYPED = "textarea, input:not([type=hidden], [type=password], [type=file], [type=checkbox], [type=radio])";
// After these, sending again must still be known as the same submission.
const UNSETTLED = ["internal_error", "database_unavailable", "shutting_down", "overloaded", "csrf_failed"];

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const newTab = (href, textContent) => element("a", { href, textContent, target: "_blank" });

// Of each field that a person has typed in, the text that the server has.
const savedText = new Map();
document.addEventListener("input", ({ target }) => {
  if (target.matches(TYPED) && !savedText.has(target)) savedText.set(target, target.defaultValue);
}, true);

export const unsavedFields = () =>
  [...savedText].filter(([field, text]) => field.isConnected && field.value !== text).map(([field]) => field);

// Once a form is accepted, a second click must not send it again while the next page loads.
let leaving = false;
addEventListener("pageshow", () => (leaving = false));
addEventListener("beforeunload", (event) => {
  // A form with a draft keeps its own text, and a filter has nothing to lose.
  if (unsavedFields().some(({ form }) => form?.matches("[method=post]:not([data-draft])"))) event.preventDefault();
  setTimeout(() => event.defaultPrevented && (leaving = false));
});

function clearProblems(form) {
  for (const problem of form.querySelectorAll(".form-problem, .field-problem")) problem.remove();
  for (const field of form.querySelectorAll("[aria-invalid]")) field.ariaInvalid = null;
  // It told of the form before this one.
  document.getElementById("flash")?.remove();
}

function showProblem(form, ...parts) {
  const notice = element("div", { className: "notice bad form-problem", role: "alert" });
  notice.append(...parts);
  (form.querySelector("[data-problems]") ?? form).prepend(notice);
  notice.scrollIntoView({ block: "nearest" });
}

function showAtField(form, name, message) {
  const named = [...form.elements].filter((it) => it.name === name && it.type !== "hidden");
  if (named.length !== 1) return false;
  const [field] = named;
  field.closest("details")?.setAttribute("open", "");
  const panel = field.closest("[role=tabpanel][hidden]");
  if (panel) document.querySelector(`[aria-controls="${panel.id}"]`).click();
  const label = field.closest(".field");
  if (!label || !field.checkVisibility()) return false;
  field.ariaInvalid = "true";
  label.append(element("small", { className: "field-problem", role: "alert", textContent: message }));
  field.focus();
  return true;
}

function showError(form, status, { code, message, param, location }) {
  if (status === 401 && !form.matches("[action^='/signin']")) {
    return showProblem(form, message, " ", newTab("/signin", word("signInAgain")));
  }
  if (code === "already_sent") {
    return showProblem(form, message, " ", newTab(location ?? document.URL, word("lookInNewTab")));
  }
  if (param && showAtField(form, param, message)) return;
  const label = param && form.elements[param]?.labels?.[0]?.firstElementChild?.textContent;
  showProblem(form, label ? `${label}: ${message}` : message);
}

// The token changes when its owner signs in again in another tab.
async function renewToken() {
  const page = await (await fetch("/prompts")).text();
  const field = "[name=csrf_token]";
  const fresh = new DOMParser().parseFromString(page, "text/html").querySelector(field);
  if (fresh) for (const stale of document.querySelectorAll(field)) stale.value = fresh.value;
}

// A submission keeps its id until the server has said what came of it. A draft's outlives the page.
const unanswered = new WeakMap();

function submission(form, action) {
  if (!unanswered.has(form)) unanswered.set(form, new Map());
  const ids = unanswered.get(form);
  const slot = form.dataset.draft && `sent/${form.dataset.draft}/${action}`;
  // crypto.randomUUID is missing on plain http.
  const id = ids.get(action) ?? (slot && localStorage.getItem(slot)) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  ids.set(action, id);
  try {
    if (slot) localStorage.setItem(slot, id);
  } catch {
    // The storage is full, so the draft is not kept either.
  }
  return { id, settle: () => ids.delete(action) && slot && localStorage.removeItem(slot) };
}

// True if the server took the form.
async function send(form, button, target, mayRenew = true) {
  const action = button?.getAttribute("formaction") ?? form.getAttribute("action");
  const sent = new FormData(form, button);
  const texts = [...form.elements].filter((it) => it.matches(TYPED)).map((it) => [it, it.value]);
  const once = button?.matches("[data-repeatable]") ? null : submission(form, action);
  const headers = { "x-requested-with": "fetch", ...(once && { "x-submission": once.id }) };
  // The answer must be seen, even if the form's dialog was closed meanwhile.
  const dialog = form.closest("dialog[open]");
  const reopen = () => dialog?.open === false && dialog.showModal();
  const response = await fetch(action, { method: "POST", body: sent, headers, redirect: "error" }).finally(reopen);
  // A proxy's own page is no fragment, and fails below as JSON.
  if (response.headers.has("x-fragment")) {
    target.innerHTML = await response.text();
    once?.settle();
    return true;
  }
  const answer = await response.json();
  if (!response.ok) {
    const { error } = answer;
    if (response.status !== 401 && !UNSETTLED.includes(error.code)) once?.settle();
    if (error.code === "csrf_failed" && mayRenew) {
      await renewToken();
      return send(form, button, target, false);
    }
    showError(form, response.status, error);
    return false;
  }
  if (!answer.location) throw new Error("Not this server's answer.");
  once?.settle();
  leaving = true;
  for (const [field, text] of texts) savedText.set(field, text);
  form.dispatchEvent(new CustomEvent("accepted", { detail: { sent, location: answer.location } }));
  const next = new URL(answer.location, location);
  if (next.pathname + next.search !== location.pathname + location.search) location.assign(next);
  else {
    history.replaceState(null, "", next);
    location.reload();
  }
  return true;
}

// The next person at this browser must not find them. False if their author wants to keep them.
function discardDrafts() {
  const stored = (prefix) => Object.keys(localStorage).filter((key) => key.startsWith(prefix));
  const count = stored("draft/").length;
  if (count && !confirm(word("discardDrafts", { count }))) return false;
  for (const key of [...stored("draft/"), ...stored("sent/")]) localStorage.removeItem(key);
  // Other tabs hear of this, and stop keeping theirs.
  localStorage.setItem("signed-out", Date.now());
  dispatchEvent(new StorageEvent("storage", { key: "signed-out" }));
  return true;
}

document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if (form.getAttribute("method") !== "post" || event.defaultPrevented) return;
  event.preventDefault();
  const busy = button ?? form;
  if (leaving || busy.ariaBusy) return;
  const question = button?.dataset.confirm ?? form.dataset.confirm;
  if (question && !confirm(question)) return;
  if (form.querySelector("[data-signs-out]") && !discardDrafts()) return;
  clearProblems(form);
  const target = document.getElementById(button?.dataset.target ?? form.dataset.target);
  busy.ariaBusy = "true";
  const taken = await send(form, button, target).catch(() => showProblem(form, word("noAnswer")));
  busy.ariaBusy = null;
  if (taken) return;
  // An earlier answer must not stand as this one's. One with fields may hold what was typed.
  if (target && !target.querySelector("input, select, textarea, .form-problem")) target.replaceChildren();
  form.dispatchEvent(new Event("refused"));
});
