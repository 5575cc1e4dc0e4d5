// Mark what is too wide with data-scrolls. site.scss then lets it scroll sideways, under a line that says so.
window.addEventListener("load", async () => {
  for (const table of document.querySelectorAll("main table")) {
    const frame = Object.assign(document.createElement("div"), { className: "table-frame" });
    table.replaceWith(frame);
    frame.append(table);
  }
  for (const cell of document.querySelectorAll("main table:not(.parameters) td")) {
    const length = cell.textContent.trim().length; // a figure stays on one line, and a sentence gets room
    if (length <= 12) cell.style.whiteSpace = "nowrap";
    if (length > 40) cell.style.minWidth = "13em";
  }
  const boxes = new Set(document.querySelectorAll("main :is(.table-frame, .katex-display, div.sourceCode, .cell-output pre)"));
  for (const formula of document.querySelectorAll("main .math.inline")) {
    boxes.add(formula.closest("p, li") ?? formula.parentElement);
  }
  await document.fonts.ready;
  const observer = new ResizeObserver((entries) => {
    for (const { target } of entries) {
      if (target.toggleAttribute("data-scrolls", target.scrollWidth > target.clientWidth + 2)) target.tabIndex = 0;
    }
  });
  boxes.forEach((box) => observer.observe(box));
});
