// Typed text outlives the page, in this browser. templates/drafts.html says how a page asks for it.
// A draft holds only the fields that were typed in, so the others show what the server has now.

const UNKEPT = "button, [type=hidden], [type=file], [type=password], [type=submit], [data-no-draft]";

const read = (key) => JSON.parse(localStorage.getItem(key) ?? "{}");
const property = (field) => (["checkbox", "radio"].includes(field.type) ? "checked" : "value");

function fieldsOf(form) {
  const seen = new Map();
  const fields = [...form.querySelectorAll(`:is(input, textarea, select)[name]:not(${UNKEPT}), [data-with-draft]`)];
  return fields.map((field) => {
    const name = field.dataset.slot ?? field.name;
    seen.set(name, (seen.get(name) ?? -1) + 1);
    return [`${name}/${seen.get(name)}`, field];
  });
}

function keepDraft(form) {
  let key = form.dataset.draft;
  const fields = fieldsOf(form);
  const values = () => Object.fromEntries(fields.map(([slot, field]) => [slot, field[property(field)]]));
  const typedSince = (then) => fields.filter(([slot, it]) => it.type !== "hidden" && it[property(it)] !== then[slot]);
  const notice = form.querySelector("[data-restored]");
  let original = values();
  let [saved, sent] = [original, original];
  let [written, isOver] = [localStorage.getItem(key), false];

  const kept = read(key);
  for (const [slot, field] of fields) if (slot in kept) field[property(field)] = kept[slot];
  notice.hidden = !typedSince(saved).length;
  if (notice.hidden) {
    for (const [slot, field] of fields) field[property(field)] = original[slot];
    localStorage.removeItem(key);
  }

  function store() {
    if (isOver) return;
    if (!typedSince(saved).length) return localStorage.removeItem(key);
    const along = fields.filter(([, field]) => "withDraft" in field.dataset);
    const typed = [...typedSince(original), ...typedSince(saved), ...along];
    const draft = Object.fromEntries(typed.map(([slot, field]) => [slot, field[property(field)]]));
    const { draftList: list, draftTitle: title, draftPage: page = location.pathname + location.search } = form.dataset;
    written = JSON.stringify({ ...draft, list, title, page, at: Date.now() });
    try {
      localStorage.setItem(key, written);
    } catch {
      // The storage is full, so leaving will ask first.
    }
  }

  function discard() {
    isOver = true;
    localStorage.removeItem(key);
  }

  form.addEventListener("input", store);
  form.addEventListener("submit", ({ submitter }) => {
    // Neither a preview nor a second press during a save is what the server will accept.
    const isSaving = form.ariaBusy || form.querySelector("[aria-busy=true]:not([data-target])");
    if (!isSaving && !submitter?.dataset.target) sent = values();
  });
  form.addEventListener("accepted", () => {
    // A page may have given the form another name, that of what was saved.
    localStorage.removeItem(key);
    [key, saved] = [form.dataset.draft, sent];
    if ("inPlace" in form.dataset) original = sent;
    store();
  });
  notice.querySelector("button").addEventListener("click", ({ target }) => {
    if (!confirm(target.dataset.confirm)) return;
    discard();
    location.reload();
  });
  addEventListener("storage", (event) => event.key === "signed-out" && discard());
  // Another tab may have put its own draft in this one's place.
  addEventListener("beforeunload", (event) => {
    if (!isOver && typedSince(saved).length && localStorage.getItem(key) !== written) event.preventDefault();
  });
}

function listDrafts(box) {
  const { lang } = document.documentElement;
  const [locale, dateStyle] = lang === "en" ? ["en-GB", "medium"] : [lang, "short"];
  const when = new Intl.DateTimeFormat(locale, { dateStyle, timeStyle: "short" });
  const drafts = Object.keys(localStorage)
    .filter((key) => key.startsWith("draft/"))
    .map((key) => ({ ...read(key), key }))
    .filter(({ list }) => list === box.dataset.drafts)
    .sort((a, b) => b.at - a.at);
  const rows = drafts.map(({ key, title, page, at }) => {
    const row = box.querySelector("template").content.cloneNode(true);
    Object.assign(row.querySelector("a"), { href: page, textContent: title });
    row.querySelector("span").textContent = when.format(at);
    row.querySelector("button").addEventListener("click", ({ target }) => {
      if (!confirm(target.dataset.confirm)) return;
      localStorage.removeItem(key);
      listDrafts(box);
    });
    return row;
  });
  box.querySelector("div").replaceChildren(...rows);
  box.hidden = !rows.length;
}

document.querySelectorAll("[data-draft]").forEach(keepDraft);
addEventListener("pageshow", () => document.querySelectorAll("[data-drafts]").forEach(listDrafts));
