// What every page has: its forms, dialogs, tabs, job bars and time zone.

import { unsavedFields } from "./forms.js";
import { word } from "./words.js";

const JOB_POLL_MS = 700;
const YEAR_SECONDS = 365 * 24 * 3600;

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
    if (document.execCommand("copy")) button.textContent = word("copied");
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

// What the dialog made is not on the page yet.
document.addEventListener("close", ({ target }) => target.querySelector("[data-reloads-on-close]") && location.reload(), true);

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
    const response = await fetch(`/jobs/${box.dataset.job}/progress`, { headers: { "x-requested-with": "fetch" } });
    const job = await response.json();
    const isBusy = unsavedFields().length || document.querySelector("dialog[open], [aria-busy]");
    const isOver = job.finished || [401, 404].includes(response.status);
    if (isOver && !isBusy) return location.reload();
    step.textContent = job.finished ? word("jobFinished") : (job.error?.message ?? job.text);
    if (job.finished) bar.value = 1;
    else if (job.total > 1) bar.value = job.done / job.total;
  } catch {
    step.textContent = word("tryingAgain");
  }
  setTimeout(watchJob, JOB_POLL_MS, box);
}

// The sign-in page has set it already, unless the person has travelled since.
function keepZone() {
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  const cookie = `control_layer_zone=${timeZone}`;
  const isKept = () => document.cookie.split("; ").includes(cookie);
  if (isKept()) return;
  document.cookie = `${cookie}; path=/; max-age=${YEAR_SECONDS}; samesite=lax`;
  const shown = document.querySelector("[data-zone]");
  if (isKept() && shown.dataset.zone !== timeZone && shown.checkVisibility()) location.reload();
}

// What scrolls must be reached by the keyboard too.
const scrollers = new ResizeObserver((entries) => {
  for (const { target: box } of entries) {
    const scrolls = box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight;
    if (scrolls && getComputedStyle(box).overflowX === "auto" && !box.hasAttribute("tabindex")) box.tabIndex = 0;
  }
});

function watchScrollers() {
  for (const box of document.querySelectorAll(".card, pre, .scrolls")) scrollers.observe(box);
}

new MutationObserver(watchScrollers).observe(document.body, { childList: true, subtree: true });
watchScrollers();
keepZone();
document.querySelectorAll("[data-job]").forEach(watchJob);
