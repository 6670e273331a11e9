"use strict";

// Every choice is in `state`, which each entry of the tab's history holds. So Back undoes, a reload
// loses nothing, and tabs share nothing. All the HTML comes from the server, already escaped.

const FORMAT = { format: "esquadro-analysis", version: 1 };
const words = JSON.parse(document.body.dataset.words);
const byId = (id) => document.getElementById(id);
let state = history.state?.state ?? { file: document.body.dataset.file };
let depth = history.state?.depth ?? 0;
let running; // Its `stop` cancels the work under way.
let hasQuit = false;

// Talking to the server

class Stopped extends Error {}

async function ask(method, address, body, signal) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const headers = isJson ? { "Content-Type": "application/json" } : {};
  let answer;
  try {
    answer = await fetch(address, { method, headers, signal, body: isJson ? JSON.stringify(body) : body });
  } catch (error) {
    throw error.name === "AbortError" ? error : new Stopped();
  }
  if (answer.status === 403) throw new Stopped();
  return answer.headers.get("Content-Type") === "application/json" ? answer.json() : answer;
}

function notify(text, lasts = false) {
  const notice = byId("notice");
  notice.textContent = text;
  notice.hidden = false;
  notice.classList.toggle("grave", lasts);
  clearTimeout(notice.timer);
  if (!lasts) notice.timer = setTimeout(() => (notice.hidden = true), 4000);
}

window.addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof Stopped) notify(hasQuit ? words.closed : words.stopped, true);
  else if (event.reason?.name !== "AbortError") return;
  event.preventDefault();
});

function showProgress({ doing, share }) {
  byId("working").hidden = false;
  byId("doing").textContent = doing;
  if (share == null) byId("share").removeAttribute("value");
  else byId("share").value = share;
}

// Runs one long request at a time: a later one stops it.
async function work(address, run) {
  running?.stop();
  const controller = new AbortController();
  const own = (running = {
    stop() {
      controller.abort();
      ask("DELETE", address);
    },
  });
  try {
    return await run(controller.signal);
  } finally {
    if (running === own) {
      running = undefined;
      byId("working").hidden = true;
    }
  }
}

// The state

function change(edit, isNewStep = true) {
  edit((state = structuredClone(state)));
  if (isNewStep) history.pushState({ state, depth: ++depth }, "");
  else history.replaceState({ state, depth }, "");
  return refresh();
}

function holderOf(own, path) {
  return path.reduce((part, key) => (part[key] ??= {}), own);
}

function setPair(holder, key, name, value) {
  const pairs = new Map(holder[key]);
  if (value) pairs.set(name, value);
  else pairs.delete(name);
  holder[key] = [...pairs];
}

// A formula that was typed gives way when the user goes back to pointing.
function pointing(own) {
  if (own.model?.formula) notify(words.untyped);
  delete holderOf(own, ["model"]).formula;
  delete own.options?.trial?.response;
  return own.model;
}

document.addEventListener("change", ({ target }) => {
  const control = target.closest("[data-path]");
  if (!control) return;
  const path = JSON.parse(control.dataset.path);
  let value = control.type === "checkbox" ? control.checked : control.value;
  if (control.matches("fieldset")) value = [...control.querySelectorAll(":checked")].map((box) => box.value);
  control.defaultValue = control.value;
  control.closest("#model, #equation, #options").drawn = null;
  change((own) => {
    const key = path.pop();
    if (["roles", "shapes", "rest", "main_plot"].includes(key)) pointing(own);
    const holder = holderOf(own, path);
    if ("pair" in control.dataset) setPair(holder, key, control.dataset.pair, value);
    else holder[key] = value;
  });
});

// One drag of the slider is one step to undo.
let isSliding = false;
document.addEventListener("input", ({ target }) => {
  if (target.id !== "slider") return;
  const k = (10 ** target.value).toLocaleString(document.documentElement.lang, {
    maximumSignificantDigits: 3,
    useGrouping: false,
  });
  byId("field-k").value = byId("field-k").defaultValue = k;
  byId("options").drawn = null;
  const isNewStep = !isSliding;
  isSliding = true;
  clearTimeout(target.timer);
  if (isNewStep) history.pushState({ state, depth: ++depth }, "");
  target.timer = setTimeout(() => change((own) => (holderOf(own, ["options", "ridge"]).k = k), false), 60);
});
document.addEventListener("focusout", ({ target }) => target.id === "slider" && (isSliding = false));

window.addEventListener("popstate", (event) => {
  ({ state, depth } = event.state ?? { state, depth });
  isSliding = false;
  refresh();
});

// Drawing

// A button that was replaced while it was pressed would lose its click.
let released = Promise.resolve();
document.addEventListener("pointerdown", ({ target }) => {
  if (target.closest("select")) return;
  released = new Promise((done) => {
    ["pointerup", "pointercancel"].forEach((name) => addEventListener(name, () => setTimeout(done), { once: true }));
    if (target.id === "slider") done();
    setTimeout(done, 1000);
  });
});

// The focus, what is being typed and what is unfolded all outlast the new controls.
function replace(part, html) {
  if (part.drawn === html || (isSliding && part.contains(byId("slider")))) return;
  const active = part.contains(document.activeElement) ? document.activeElement : null;
  const isTyping = active?.matches("textarea, input:not([type])");
  const typed = isTyping && active.value !== active.defaultValue ? active.value : null;
  const caret = isTyping && [active.selectionStart, active.selectionEnd];
  const open = [...part.querySelectorAll("details[id][open]")].map((own) => own.id);
  part.innerHTML = part.drawn = html;
  open.forEach((id) => byId(id)?.setAttribute("open", ""));
  const again = active?.id && byId(active.id);
  if (!again) return active && part.id === "result" && part.focus({ preventScroll: true });
  if (typed !== null) again.value = typed;
  again.focus({ preventScroll: true });
  if (caret) again.setSelectionRange(...caret);
}

function clearErrors() {
  document.querySelectorAll(".error").forEach((own) => own.remove());
  for (const control of document.querySelectorAll("[aria-invalid]")) {
    control.removeAttribute("aria-invalid");
    control.removeAttribute("aria-describedby");
  }
}

function showError({ error, place }) {
  const note = Object.assign(document.createElement("p"), { id: "error", className: "error", textContent: error });
  note.setAttribute("role", "alert");
  const control = byId(`field-${place}`) ?? (place === "formula" ? byId("formula") : null);
  if (!control) return byId("options").append(note);
  control.setAttribute("aria-invalid", "true");
  control.setAttribute("aria-describedby", "error");
  control.closest("details")?.setAttribute("open", "");
  control.closest(".field, #equation").append(note);
  note.scrollIntoView({ block: "nearest" });
}

async function refresh() {
  const asked = state;
  const analysis = asked.analysis || "data";
  const result = byId("result");
  byId("welcome").hidden = Boolean(asked.file);
  byId("desk").hidden = !asked.file;
  byId("pointed").hidden = true;
  document.querySelectorAll(".with-file").forEach((own) => (own.hidden = !asked.file));
  byId("undo").disabled = !depth;
  if (!asked.file) return void (byId("name").textContent = "");
  for (const own of document.querySelectorAll("nav button")) {
    own.setAttribute("aria-current", own.id === `go-${analysis}`);
  }
  result.setAttribute("aria-busy", "true");
  const job = `${crypto.randomUUID()}`;
  const forms = ask("POST", "forms", asked).then(async ({ name, parts }) => {
    await released;
    if (asked !== state || !parts) return;
    byId("name").textContent = name;
    document.title = `${name} – esquadro`;
    Object.entries(parts).forEach(([id, html]) => replace(byId(id), html));
  });
  const found = await work(`jobs/${job}`, async (signal) => {
    let isDone = false;
    const poll = async () => {
      const progress = await ask("GET", `jobs/${job}`, undefined, signal);
      if (!isDone) showProgress(progress);
    };
    const timer = setInterval(poll, 500);
    try {
      return await ask("POST", `result/${job}`, asked, signal);
    } finally {
      isDone = true;
      clearInterval(timer);
    }
  });
  await forms;
  await released;
  if (asked !== state) return;
  clearErrors();
  const isNew = result.drawn !== (found.html ?? "");
  const isElsewhere = result.analysis !== analysis;
  const images = isElsewhere ? [] : [...result.querySelectorAll("img")];
  const heights = images.map((image) => image.offsetHeight);
  replace(result, found.html ?? "");
  result.analysis = analysis;
  // Until a figure is drawn, it keeps the room of the one before, so that nothing jumps.
  result.querySelectorAll("img").forEach((image, place) => {
    if (image.complete) return;
    image.style.height = `${heights[place] || 380}px`;
    image.addEventListener("load", () => image.style.removeProperty("height"));
  });
  if (isElsewhere) result.parentElement.scrollTop = 0;
  if (isNew) enliven(result, async (row) => (await ask("POST", `row/${row}`, asked)).html);
  result.setAttribute("aria-busy", "false");
  if (found.error) showError(found);
  byId("status").textContent = found.error ? "" : `${byId(`go-${analysis}`)?.textContent}. ${words.updated}`;
}

// Files

function pick(accept = "") {
  const picker = Object.assign(byId("picker"), { accept, value: "" });
  picker.click();
  return new Promise((done) => (picker.onchange = () => done(picker.files[0])));
}

async function upload(file) {
  const begun = await ask("POST", "files", { name: file.name, size: file.size });
  if (begun.error) return notify(begun.error, true);
  byId("notice").hidden = true;
  return work(`files/${begun.file}`, async (signal) => {
    for (let start = 0; start < Math.max(file.size, 1); start += begun.piece) {
      if (start) showProgress({ doing: words.sending, share: start / file.size });
      const sent = await ask("PUT", `files/${begun.file}`, file.slice(start, start + begun.piece), signal);
      if (sent.error) return notify(sent.error, true);
    }
    return begun.file;
  });
}

// The choices stay for new data that has some of their columns, or that an analysis waits for.
async function openData(file) {
  const key = await upload(file);
  if (!key) return;
  const isRevised = file.name === byId("name").textContent;
  const sheet = /\.(xls.?|ods)$/i.test(file.name) ? state.reading?.sheet : undefined;
  const { columns = [] } = await ask("POST", "forms", { file: key, reading: { sheet } });
  const models = [state.model, ...Object.values(state.kept ?? {})];
  const uses = (model, name) => model?.formula?.includes(name) || new Map(model?.roles).has(name);
  const isAlike = isRevised || columns.some((name) => models.some((model) => uses(model, name)));
  change((own) => {
    if (own.file && !isAlike) Object.keys(own).forEach((name) => delete own[name]);
    // What was answered of one file is no proof about another.
    else if (own.file && !isRevised) {
      own.reading = { sheet };
      own.kinds = own.kinds?.filter(([name]) => columns.includes(name));
    }
    own.file = key;
  });
}

function withoutFiles(given) {
  const own = structuredClone(given);
  delete own.file;
  Object.values(own.options ?? {}).forEach((options) => delete options?.new);
  return own;
}

async function openAnalysis(file) {
  let saved;
  try {
    saved = file.size < 5e6 && JSON.parse(await file.text());
  } catch {
    saved = null;
  }
  const isOurs = saved?.format === FORMAT.format && saved.version === FORMAT.version;
  if (!isOurs || saved.choices?.constructor !== Object) return notify(words.unreadable, true);
  state = { ...withoutFiles(saved.choices), file: state.file };
  change(() => {});
  if (state.file) byId("notice").hidden = true;
  else notify(words.reopened);
}

function offer(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  const [file] = event.dataTransfer.files;
  if (!file) return;
  event.preventDefault();
  (/\.json$/i.test(file.name) ? openAnalysis : openData)(file);
});

// Buttons

const actions = {
  choose: async () => openData(await pick()),
  reopen: async () => openAnalysis(await pick(".json")),
  skip: () => byId("result").focus(),
  undo: () => history.back(),
  go: (analysis) => change((own) => (own.analysis = analysis)),
  untype: () => change(pointing),
  restart() {
    state = {};
    change(() => {});
  },
  async example(key) {
    showProgress({ doing: words.working });
    state = await ask("POST", `examples/${key}`);
    change(() => {});
  },
  async other() {
    const key = await upload(await pick());
    if (key) change((own) => (holderOf(own, ["options", own.analysis]).new = key));
  },
  save() {
    const text = JSON.stringify({ ...FORMAT, choices: withoutFiles(state) }, null, 1);
    offer(new Blob([text], { type: "application/json" }), `${words.saved}.esquadro.json`);
  },
  cross(_, button) {
    const names = [...button.parentElement.querySelectorAll(":checked")].map((box) => box.value);
    if (names.length < 2) return notify(words.two);
    actions.uncross(names, button, [names]);
  },
  uncross: (names, _, added = []) =>
    change((own) => {
      const others = (own.model.interactions ?? []).filter((one) => JSON.stringify(one) !== JSON.stringify(names));
      pointing(own).interactions = [...others, ...added];
    }),
  filter() {
    const column = byId("condition-column").selectedOptions[0];
    const typed = byId("condition-value").value.trim();
    if (!typed) return byId("condition-value").focus();
    const quote = typed.includes("'") ? '"' : "'";
    const isNumber = ["number", "integer"].includes(column.dataset.kind);
    const value = isNumber ? typed.replace(",", ".") : quote + typed + quote;
    const condition = `${column.value} ${byId("condition-sign").value} ${value}`;
    change((own) => {
      const settings = holderOf(own, ["model", "settings"]);
      const before = settings.where?.includes("|") ? `(${settings.where})` : settings.where;
      settings.where = before ? `${before} & ${condition}` : condition;
    });
  },
  keep() {
    if (!byId("formula").value.trim()) return byId("formula").focus();
    change((own) => {
      const numbers = Object.keys((own.kept ??= {})).map((name) => parseInt(name.slice(1)) || 0);
      own.kept[`(${Math.max(0, ...numbers) + 1})`] = structuredClone(own.model);
    });
    notify(words.kept);
  },
  restore: (name) => change((own) => Object.assign(own, { model: structuredClone(own.kept[name]), analysis: "fit" })),
  forget: (name) => change((own) => delete own.kept[name]),
  apply: ({ analysis, options, model }) =>
    change((own) => {
      own.analysis = analysis;
      Object.assign(holderOf(own, ["model"]), model);
      if (options) holderOf(own, ["options"])[analysis] = options;
    }),
  answer: ({ text = [], number = [], ...reading }) =>
    change((own) => {
      Object.assign(holderOf(own, ["reading"]), reading);
      text.forEach((name) => setPair(own, "kinds", name, "text"));
      number.forEach((name) => setPair(own, "kinds", name, "number"));
    }),
  copy: (_, button) => copyTable(button.closest(".block").querySelector("table")).then(() => notify(words.copied)),
  async download(address, button) {
    button.closest(".menu")?.removeAttribute("open");
    const answer = await work("jobs/download", async (signal) => {
      showProgress({ doing: words.working });
      const first = await ask("GET", address, undefined, signal);
      if (first.status !== 410) return first;
      await ask("POST", `result/${crypto.randomUUID()}`, state, signal); // The server had let it go.
      return ask("GET", address, undefined, signal);
    });
    if (answer.ok) offer(await answer.blob(), answer.headers.get("X-Name"));
    else notify(answer.error ?? words.stopped, true);
  },
  cancel() {
    running?.stop();
    if (byId("result").getAttribute("aria-busy") !== "true") return;
    byId("result").textContent = byId("result").drawn = words.cancelled;
    byId("result").setAttribute("aria-busy", "false");
  },
  async quit() {
    await ask("POST", "quit");
    hasQuit = true;
    notify(words.closed, true);
  },
};

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-action]");
  if (!button) return;
  event.preventDefault();
  actions[button.dataset.action](JSON.parse(button.dataset.value ?? "null"), button);
});

// A server that has no console stops once no page calls.
setInterval(() => ask("GET", "jobs/none"), 30000);
history.replaceState({ state, depth }, "");
refresh();
