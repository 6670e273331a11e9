"use strict";

// What the page does with the tables and figures of a result.

function enliven(result, rowOf) {
  result.querySelectorAll(".block table").forEach(makeSortable);
  result.querySelectorAll(".table").forEach(showScrolling);
  result.querySelectorAll("img[data-rows]").forEach((image) => makePointable(image, rowOf));
}

// Word takes the HTML, and so does Excel, which is told what is a number and what stays text.
function copyTable(table) {
  const copy = table.cloneNode(true);
  copy.setAttribute("border", "1");
  copy.style.borderCollapse = "collapse";
  for (const cell of copy.querySelectorAll("th, td")) {
    const isFigure = cell.dataset.value && !/[*(a-zA-Z]/.test(cell.textContent);
    const style = `text-align:${cell.style.textAlign}`;
    cell.setAttribute("style", isFigure ? style : `${style};mso-number-format:"\\@"`);
    if (isFigure) cell.setAttribute("x:num", cell.dataset.value);
  }
  const inert = (cell) => (!cell.dataset.value && /^[=+@-]/.test(cell.textContent) ? "'" : "");
  const line = (row) => [...row.cells].map((cell) => inert(cell) + cell.textContent).join("\t");
  const text = [...table.rows].map(line).join("\n");
  const html = `<html xmlns:x="urn:schemas-microsoft-com:office:excel"><body>${copy.outerHTML}</body></html>`;
  const parts = { "text/html": html, "text/plain": text };
  const blobs = Object.entries(parts).map(([type, own]) => [type, new Blob([own], { type })]);
  return navigator.clipboard.write([new ClipboardItem(Object.fromEntries(blobs))]);
}

function makePointable(image, rowOf) {
  const box = document.getElementById("pointed");
  const reach = 12;
  let points, shown;
  const hide = () => {
    shown = undefined;
    box.hidden = true;
  };
  image.addEventListener("pointerleave", hide);
  image.addEventListener("pointermove", async (event) => {
    points ??= fetch(image.dataset.rows).then((answer) => answer.json()).catch(() => ({ rows: [] }));
    const frame = image.getBoundingClientRect();
    let nearest, least = reach;
    for (const [x, y, row] of (await points).rows) {
      const across = frame.left + x * frame.width - event.clientX;
      const distance = Math.hypot(across, frame.top + y * frame.height - event.clientY);
      if (distance < least) [nearest, least] = [row, distance];
    }
    if (!nearest) return hide();
    if (nearest === shown) return;
    shown = nearest;
    const html = await rowOf(nearest);
    if (shown !== nearest || !html) return;
    box.innerHTML = html;
    box.hidden = false;
    box.style.left = `${Math.max(8, Math.min(event.clientX, innerWidth - box.offsetWidth - 8))}px`;
    const below = event.clientY + 18;
    const fits = below + box.offsetHeight < innerHeight;
    box.style.top = `${fits ? below : event.clientY - 18 - box.offsetHeight}px`;
  });
}
