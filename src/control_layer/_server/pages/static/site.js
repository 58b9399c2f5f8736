// What every page has: forms that keep their text when they fail, dialogs, tabs and job bars.

const JOB_POLL_MS = 700;
const WHEN = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time[datetime*=T]")) {
    time.textContent = WHEN.format(new Date(time.dateTime));
  }
}

function showProblem(form, response, message) {
  const notice = document.createElement("div");
  notice.className = "notice bad form-problem";
  notice.role = "alert";
  notice.textContent = message;
  if (response?.status === 401 && !form.matches("[action^='/signin']")) {
    const link = { href: "/signin", target: "_blank", textContent: "Sign in in a new tab" };
    notice.textContent = "The session has ended. ";
    notice.append(Object.assign(document.createElement("a"), link), ", then try again here.");
  }
  (form.querySelector("[data-problems]") ?? form).prepend(notice);
  notice.scrollIntoView({ block: "nearest" });
}

// The token changes when its owner signs in again in another tab.
async function renewToken() {
  const page = await (await fetch("/prompts")).text();
  const field = "[name=csrf_token]";
  const fresh = new DOMParser().parseFromString(page, "text/html").querySelector(field);
  if (fresh) for (const stale of document.querySelectorAll(field)) stale.value = fresh.value;
}

// Once a form is accepted, a second click must not send it again while the next page loads.
let leaving = false;
addEventListener("pageshow", () => (leaving = false));

async function send(form, button, mayRenew = true) {
  const action = button?.getAttribute("formaction") ?? form.getAttribute("action");
  const headers = { "x-requested-with": "fetch" };
  const response = await fetch(action, { method: "POST", body: new FormData(form, button), headers });
  const isFragment = response.headers.get("content-type").startsWith("text/html");
  const target = document.getElementById(button?.dataset.target ?? form.dataset.target);
  if (!response.ok && !(isFragment && target)) {
    const { error } = await response.json();
    if (error.code !== "csrf_failed" || !mayRenew) return showProblem(form, response, error.message);
    await renewToken();
    return send(form, button, false);
  }
  if (isFragment) {
    target.innerHTML = await response.text();
    return showLocalTimes(target);
  }
  leaving = true;
  const next = new URL((await response.json()).location, location);
  form.dispatchEvent(new Event("accepted"));
  const samePage = next.pathname + next.search === location.pathname + location.search;
  if (!samePage) return location.assign(next);
  history.replaceState(null, "", next);
  location.reload();
}

// The next person at this browser must not find them. False if their author wants to keep them.
function discardDrafts() {
  const drafts = Object.keys(localStorage).filter((key) => key.startsWith("draft/"));
  if (drafts.length && !confirm(`Signing out discards the unsaved drafts in this browser (${drafts.length}).`)) return false;
  for (const key of drafts) localStorage.removeItem(key);
  // Other tabs hear of this, and stop keeping theirs.
  localStorage.setItem("signed-out", Date.now());
  dispatchEvent(new StorageEvent("storage", { key: "signed-out" }));
  return true;
}

document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  const busy = button ?? form;
  if (leaving || busy.ariaBusy) return;
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  if (form.querySelector("[data-signs-out]") && !discardDrafts()) return;
  form.querySelector(".form-problem")?.remove();
  busy.ariaBusy = "true";
  try {
    await send(form, button);
  } catch {
    showProblem(form, null, "The server did not answer. What you typed is still here: try again.");
  } finally {
    busy.ariaBusy = null;
  }
});

function selectTab(chosen) {
  for (const tab of chosen.parentElement.querySelectorAll("[role=tab]")) {
    tab.ariaSelected = tab === chosen;
    tab.tabIndex = tab === chosen ? 0 : -1;
    document.getElementById(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
}

const CLICKS = {
  "[data-opens]": (button) => document.getElementById(button.dataset.opens).showModal(),
  "[data-closes]": (button) => button.closest("dialog").close(),
  "[role=tab]": selectTab,
  "[data-copies]": (button) => {
    getSelection().selectAllChildren(document.getElementById(button.dataset.copies));
    // navigator.clipboard is missing on plain http.
    if (document.execCommand("copy")) button.textContent = "Copied";
  },
  "[data-theme-switch]": () => {
    const { dataset } = document.documentElement;
    const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    dataset.theme = (dataset.theme || usual) === "dark" ? "light" : "dark";
    localStorage.setItem("theme", dataset.theme === usual ? "" : dataset.theme);
  },
};

document.addEventListener("click", ({ target }) => {
  for (const [selector, act] of Object.entries(CLICKS)) {
    if (target.closest(selector)) act(target.closest(selector));
  }
});

document.addEventListener("keydown", ({ target, key }) => {
  const side = { ArrowLeft: "previousElementSibling", ArrowRight: "nextElementSibling" }[key];
  if (target.role === "tab" && target[side]?.role === "tab") {
    selectTab(target[side]);
    target[side].focus();
  }
});

async function watchJob(box) {
  const [step, bar] = [box.querySelector("[data-step]"), box.querySelector("progress")];
  try {
    const response = await fetch(`/api/jobs/${box.dataset.job}`);
    if (response.status === 401) return location.reload();
    const job = await response.json();
    if (job.finished_at && !document.querySelector("dialog[open]")) return location.reload();
    const counted = job.total > 1 ? `: ${job.done} of ${job.total}` : "";
    const waiting = { queued: "Waiting for its turn", cancelling: "Stopping" }[job.status];
    step.textContent = waiting ?? (job.step || "Starting") + counted;
    if (counted) bar.value = job.done / job.total;
  } catch {
    step.textContent = "The server does not answer. Trying again.";
  }
  setTimeout(watchJob, JOB_POLL_MS, box);
}

showLocalTimes(document);
document.querySelectorAll("[data-job]").forEach(watchJob);
