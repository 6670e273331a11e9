"use strict";

// A click sorts up, a second down, and a third restores the order.
function makeSortable(table) {
  const body = table.tBodies[0];
  const original = [...body.rows];
  const headers = [...table.tHead.rows[0].cells];
  headers.forEach((header, column) => {
    const sort = () => {
      const was = header.getAttribute("aria-sort");
      const sign = was === "ascending" ? -1 : was === "descending" ? 0 : 1;
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      if (sign) header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const compare = (one, other) => {
        const [a, b] = [one.cells[column], other.cells[column]];
        const [x, y] = [a.dataset.value, b.dataset.value];
        if (x && y) return sign * (x - y);
        if (x || y) return x ? -1 : 1;
        return sign * a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
      };
      body.append(...(sign ? [...original].sort(compare) : original));
    };
    header.tabIndex = 0;
    header.addEventListener("click", sort);
    header.addEventListener("keydown", (event) => event.key === "Enter" && sort());
  });
}

function makeSliding(slider) {
  const frames = JSON.parse(slider.dataset.frames);
  const input = slider.querySelector("input");
  const rows = slider.querySelector("tbody").rows;
  const show = () => {
    const [k, cells, paddings] = frames[input.value];
    slider.querySelector("output").textContent = k;
    cells.forEach((texts, i) =>
      texts.forEach((text, j) => {
        const cell = rows[i].cells[j + 1];
        cell.textContent = text;
        cell.style.setProperty("--after", `${paddings[i][j + 1]}ch`);
      }),
    );
  };
  input.addEventListener("input", show);
  // After Back, the browser puts the knob where it was, and fires no event on it.
  window.addEventListener("pageshow", () => setTimeout(show));
}

function showScrolling(frame) {
  const view = frame.firstElementChild;
  const measure = () => {
    const scrolls = view.scrollWidth > view.clientWidth + 1;
    frame.classList.toggle("scrolls", scrolls);
    view.tabIndex = scrolls ? 0 : -1;
  };
  new ResizeObserver(measure).observe(view);
}

document.querySelectorAll(":is(body, .screen) > .table table").forEach(makeSortable);
document.querySelectorAll(".slider").forEach(makeSliding);
document.querySelectorAll(".table").forEach(showScrolling);
