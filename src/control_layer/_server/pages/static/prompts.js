// Lists in which two rows are ticked.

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

document.querySelectorAll("[data-pick-two]").forEach(pickTwo);
