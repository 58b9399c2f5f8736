// The form in which a person writes changes. The field `typed` has them all, for the draft to keep.

import { word } from "./words.js";

const text = document.getElementById("text");

// As 2026-03-01, which sorts.
function sortable(typed) {
  const day = typed.trim();
  const parts = day.match(/^(\d{4})-(\d\d?)-(\d\d?)$/)?.slice(1) ?? day.match(/^(\d\d?)\.(\d\d?)\.(\d{4})$/)?.slice(1).reverse();
  return parts?.map((part) => part.padStart(2, "0")).join("-");
}

function editChanges(list) {
  const form = list.closest("form");
  const began = new WeakMap();
  let selected = "";

  const controls = (fieldset) => fieldset.querySelectorAll("[data-field]");
  const control = (fieldset, name) => fieldset.querySelector(`[data-field=${name}]`);

  function arrange(fieldset) {
    const op = control(fieldset, "op").value;
    const target = control(fieldset, "target_id");
    for (const part of fieldset.querySelectorAll("[data-for]")) {
      part.hidden =
        !part.dataset.for.split(" ").includes(op) ||
        ("newOnly" in part.dataset && target.value !== "") ||
        ("ifDated" in part.dataset && !began.get(fieldset).date_quote);
      for (const input of controls(part)) input.disabled = part.hidden;
    }
    target.required = op !== "DISCOUNT";
    target.options[0].text = target.required ? word("chooseOne") : word("allServices");
    control(fieldset, "percent").required = op === "VAT";
    hint(fieldset, op);
  }

  // The service as it is on the change's own day.
  function hint(fieldset, op) {
    const target = control(fieldset, "target_id");
    const states = !target.disabled && target.selectedOptions[0]?.dataset.states;
    const day = control(fieldset, "effective_date").value;
    const from = sortable(day);
    const row = states && from && JSON.parse(states).findLast(([since]) => since <= from)?.[1];
    const line = fieldset.querySelector("[data-then]");
    line.hidden = !states;
    if (row) line.textContent = word("rowOn", { day, row: `${row.quantity} ${row.unit} × ${row.unit_price}, ${row.billing}` });
    else line.textContent = word(from ? "noRowOn" : "giveDay", { day });
    for (const input of [...controls(fieldset.querySelector(".values")), control(fieldset, "site")]) {
      const value = (op === "UPDATE" && row && row[input.dataset.field]) || "";
      input.required = op === "ADD" && input.dataset.field !== "site";
      if (input.options) input.options[0].text = value && word("stays", { value });
      else input.placeholder = value;
    }
  }

  function renumber() {
    [...list.children].forEach((fieldset, index) => {
      fieldset.querySelector(".pin").dataset.number = index + 1;
      fieldset.ariaLabel = fieldset.querySelector("h3").textContent = word("change", { number: index + 1 });
    });
  }

  function add(change) {
    const fieldset = document.getElementById("change-form").content.firstElementChild.cloneNode(true);
    for (const input of fieldset.querySelectorAll("[name]")) {
      const value = change[input.name];
      // Left blank, a discount on a row that is not listed would become one on all rows.
      if (input.options && ![...input.options].some((it) => it.value === value)) {
        input.add(new Option(word("notListed", { value }), value));
      }
      input.value = value;
      input.dataset.field = input.name;
      input.removeAttribute("name");
    }
    if (change.origin !== null) fieldset.dataset.card = change.origin + 1;
    began.set(fieldset, change);
    arrange(fieldset);
    return list.appendChild(fieldset);
  }

  // A preview, or leave to overrule a doubt, holds only for the changes that it was given for.
  function edited() {
    document.getElementById("answer").replaceChildren();
  }

  function changes() {
    return [...list.children].map((fieldset) => {
      const typed = [...controls(fieldset)].filter((input) => !input.disabled);
      const values = Object.fromEntries(typed.map((input) => [input.dataset.field, input.value]));
      return { ...began.get(fieldset), ...values };
    });
  }

  list.addEventListener("input", ({ target }) => {
    if (target !== list) arrange(target.closest("fieldset"));
    form.elements.typed.value = JSON.stringify(changes());
  });
  list.addEventListener("focusin", ({ target }) => {
    if (target.dataset.field !== "target_name") return;
    const added = [...list.children].filter((it) => control(it, "op").value === "ADD");
    const titles = added.map((it) => {
      const [name, site] = ["name", "site"].map((field) => control(it, field).value.trim());
      return new Option(site ? `${name} (${site})` : name);
    });
    target.list.replaceChildren(...titles);
  });
  form.addEventListener("input", ({ target }) => {
    if (!["note", "force"].includes(target.name)) edited();
  });
  form.addEventListener("click", ({ target }) => {
    const fieldset = target.closest("fieldset");
    if (target.matches("[data-add]")) {
      control(add(JSON.parse(list.dataset.blank)), "op").focus();
    } else if (target.matches("[data-remove]")) {
      fieldset.remove();
      form.querySelector("[data-add]").focus();
    } else if (target.matches("[data-take]") && selected) {
      control(fieldset, "source_quote").value = selected;
    } else return;
    renumber();
    list.dispatchEvent(new Event("input", { bubbles: true }));
  });
  document.addEventListener("selectionchange", () => {
    const selection = getSelection();
    const within = [selection.anchorNode, selection.focusNode].every((node) => text?.contains(node));
    if (within && !selection.isCollapsed) selected = selection.toString().trim();
  });
  form.addEventListener("formdata", ({ formData }) => {
    const all = changes();
    const blank = JSON.parse(list.dataset.blank);
    for (const { value, dataset } of form.querySelectorAll("[data-reprices]")) {
      if (value.trim()) all.push({ ...blank, ...JSON.parse(dataset.reprices), unit_price: value });
    }
    // They go as one file, since a form holds only so many fields, and only so long a text.
    for (const name of ["typed", "price"]) formData.delete(name);
    formData.set("changes", new Blob([JSON.stringify(all)]), "changes.json");
  });

  JSON.parse(form.elements.typed.value).forEach(add);
  renumber();
}

document.querySelectorAll("[data-changes]").forEach(editChanges);
