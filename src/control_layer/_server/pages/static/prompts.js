// Unsaved text that outlives the page, and lists in which two rows are ticked.

function keepDraft(form) {
  const key = form.dataset.draft;
  const fields = [...form.querySelectorAll("[name]:not([type=hidden]), [data-with-draft]")];
  const slot = (field, n) => `${field.name}/${fields.slice(0, n).filter((f) => f.name === field.name).length}`;
  const property = (field) => (field.type === "checkbox" ? "checked" : "value");
  const typed = () => JSON.stringify(Object.fromEntries(fields.map((f, n) => [slot(f, n), f[property(f)]])));
  let saved = typed();
  const notice = form.querySelector("[data-restored]");

  const kept = JSON.parse(localStorage.getItem(key) ?? "{}");
  fields.forEach((field, n) => (field[property(field)] = kept[slot(field, n)] ?? field[property(field)]));
  notice.hidden = typed() === saved;

  const forget = () => {
    saved = typed();
    localStorage.removeItem(key);
  };
  form.addEventListener("accepted", forget);
  notice.querySelector("button").addEventListener("click", () => {
    if (!confirm("Discard what you typed?")) return;
    forget();
    location.reload();
  });
  let signedOut = false;
  addEventListener("storage", (event) => {
    if (event.key !== "signed-out") return;
    signedOut = true;
    forget();
  });
  form.addEventListener("input", () => {
    if (signedOut) return;
    try {
      if (typed() === saved) localStorage.removeItem(key);
      else localStorage.setItem(key, typed());
    } catch {
      // The storage is full, so leaving will ask first.
    }
  });
  // Another tab may have put its own draft in this one's place.
  addEventListener("beforeunload", (event) => {
    if (![saved, localStorage.getItem(key)].includes(typed())) event.preventDefault();
  });
}

function pickTwo(form) {
  const ticked = () => [...form.querySelectorAll(":checked")];
  const update = () => (form.querySelector("button").disabled = ticked().length !== 2);
  form.addEventListener("change", update);
  addEventListener("pageshow", update);
  // The list is newest first.
  form.addEventListener("formdata", ({ formData }) => {
    formData.delete("v");
    for (const box of ticked().reverse()) formData.append("v", box.value);
  });
  update();
}

document.querySelectorAll("[data-draft]").forEach(keepDraft);
document.querySelectorAll("[data-pick-two]").forEach(pickTwo);
for (const sign of document.querySelectorAll("[data-if-draft]")) {
  sign.hidden = !localStorage.getItem(sign.dataset.ifDraft);
}
