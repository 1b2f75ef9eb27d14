// A search box hides the items of its list that lack one of the typed words.
for (const box of document.querySelectorAll("input[data-list]")) {
  box.addEventListener("input", () => {
    const words = box.value.toLowerCase().split(/\s+/);
    for (const item of document.getElementById(box.dataset.list).querySelectorAll("[data-names]")) {
      item.hidden = !words.every((word) => item.dataset.names.toLowerCase().includes(word));
    }
  });
}

// A heading sorts its column: names from A, numbers from the highest. A second click reverses the order.
for (const button of document.querySelectorAll("#latents thead button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement;
    const body = heading.closest("table").tBodies[0];
    const sign = heading.dataset.sign === "1" ? -1 : 1;
    const compare = (a, b) =>
      a.dataset.value ? b.dataset.value - a.dataset.value : a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    for (const other of heading.parentElement.children) delete other.dataset.sign;
    heading.dataset.sign = sign;
    body.append(...[...body.rows].sort((a, b) => sign * compare(a.cells[heading.cellIndex], b.cells[heading.cellIndex])));
  });
}
