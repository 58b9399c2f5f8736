// What the tour asks of a page, from within it. axe-core is loaded before this.

window.tour = {
  // Outside users' text, code and names. A name that the page marks may also stand in a title.
  latinText() {
    const NOT_OURS = "code, pre, kbd, script, style, [translate=no]";
    const ATTRIBUTES = ["title", "aria-label", "placeholder", "alt", "label", "data-confirm", "data-label"];
    const names = [...document.querySelectorAll("[translate=no]")].map((it) => it.textContent.trim());
    const unnamed = (text) => names.reduce((rest, name) => (name.length > 2 ? rest.replaceAll(name, " ") : rest), text);
    const found = [unnamed(document.title)];
    const read = (node) => {
      if (node.nodeType === Node.TEXT_NODE) found.push(node.data);
      if (node.matches?.(NOT_OURS)) return;
      for (const name of ATTRIBUTES) found.push(unnamed(node.getAttribute?.(name) ?? ""));
      if (node.matches?.("input[type=submit], input[type=button]")) found.push(node.value);
      if (node.matches?.("template[data-word]")) found.push(node.content.textContent.replace(/\{\w+\}/g, ""));
      else if (!node.matches?.("textarea")) (node.content ?? node).childNodes.forEach(read);
    };
    read(document.body);
    return [...new Set(found.filter((text) => /[a-z]{2}/i.test(text)).map((text) => text.trim()))];
  },

  // Of the page, and then of each tab and dialog. `only` names the rules to run.
  async faults(only) {
    const grave = ({ impact, enabled, tags }) =>
      ["serious", "critical"].includes(impact) && enabled && !tags.includes("experimental");
    const runOnly = only ?? axe._audit.rules.filter(grave).map(({ id }) => id);
    const found = [];
    const check = async (part) => {
      // Twice, for the page's own observers of size.
      for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
      const box = part.localName === "dialog" ? part : document.documentElement;
      if (box.scrollWidth > box.clientWidth) found.push(`overflow: ${box.localName} ${box.id} is ${box.scrollWidth} px wide`);
      const { violations } = await axe.run(part, { runOnly, resultTypes: ["violations"], selectors: false, preload: false });
      for (const { id, nodes } of violations) found.push(`${id} (${nodes.length}): ${nodes[0].html.slice(0, 200)}`);
    };
    await document.fonts.ready;
    for (const details of document.querySelectorAll("details")) details.open = true;
    await check(document);
    const chosen = [...document.querySelectorAll("[role=tab][aria-selected=true]")];
    for (const tab of document.querySelectorAll("[role=tab]:not([aria-selected=true])")) {
      tab.click();
      await check(document.getElementById(tab.getAttribute("aria-controls")));
    }
    for (const tab of chosen) tab.click();
    for (const dialog of document.querySelectorAll("dialog:not([open])")) {
      dialog.showModal();
      await check(dialog);
      dialog.close();
    }
    return found;
  },
};
