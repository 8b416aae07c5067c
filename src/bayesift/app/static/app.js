// Reports what the visitor does to the server, and shows its messages. The server holds all that is entered.
"use strict";

const byId = (id) => document.getElementById(id);
const isVisible = (element) => Boolean(element?.getClientRects().length);
const send = (name, value) => Shiny.setInputValue(name, value, { priority: "event" });
const VISIT = `bayesift:${location.pathname}`;
const BROKEN = `${VISIT}:broken`;
let hasOwnData = false;
let lastTable = null;
let isReplaced = false;

// Shiny sends this when it connects, so that a reloaded page takes up its visit again.
byId("resume").value = sessionStorage.getItem(VISIT) ?? "";

function showStep(name) {
  const tab = document.querySelector(`#step [data-value="${CSS.escape(name)}"]`);
  if (!tab || tab.classList.contains("active")) return;
  tab.click();
  window.scrollTo(0, 0);
  tab.focus();
}

const stepInAddress = () => location.hash.slice(1) || "data";

function showMessage(control, text, kind = "problem") {
  const place = byId(`problem-${control}`);
  if (!place) return;
  place.className = kind;
  place.textContent = text;
  byId(`field-${control}`)?.setAttribute("aria-invalid", Boolean(text) && kind === "problem");
}

function clearMessages(within, kinds = ".problem, .remark, .caution") {
  for (const place of within.querySelectorAll(`[id^=problem-]:is(${kinds}):not(:empty)`)) {
    showMessage(place.id.slice("problem-".length), "");
  }
}

// A cure enters the value that a message advises, as if the visitor had typed it.
function offerCure(place, { control, value, label }) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: label });
  button.addEventListener("click", () => {
    byId(`field-${control}`).value = value;
    byId(`field-${control}`).dispatchEvent(new Event("input", { bubbles: true }));
    byId("field-run").focus();
  });
  place.append(button);
}

function showProblem({ control, text, quietly, cures = [] }) {
  if (quietly) return showMessage(control, text);
  const step = (byId(`problem-${control}`) ?? byId("setup")).closest(".tab-pane").dataset.value;
  showStep(step);
  byId(`problem-${control}`)?.closest("details")?.setAttribute("open", "");
  if (step === "setup" && !isVisible(byId(`problem-${control}`)?.parentElement)) control = "run";
  showMessage(control, text);
  for (const cure of cures) offerCure(byId(`problem-${control}`), cure);
  const field = byId(`field-${control}`);
  (field.querySelector("input:checked") ?? field.querySelector("input") ?? field).focus({ preventScroll: true });
  byId(`problem-${control}`).scrollIntoView({ block: "center" });
}

function showStatus({ lane, title, detail, share }) {
  const bar = byId(`status-${lane}`);
  const hadFocus = bar.contains(document.activeElement);
  const appears = bar.hidden && title;
  bar.hidden = !title;
  if (appears && document.activeElement === byId("field-run")) bar.querySelector("button").focus();
  if (!title) return hadFocus && byId("field-run")?.focus({ preventScroll: true });
  for (const [tag, text] of [["strong", `${title}…`], ["span", detail]]) {
    if (bar.querySelector(tag).textContent !== text) bar.querySelector(tag).textContent = text;
  }
  if (share) bar.querySelector("progress").value = share;
  else bar.querySelector("progress").removeAttribute("value");
}

// Only the app's own refusals are plain text. A proxy answers with a page of HTML.
async function refusal(response) {
  if (response.headers.get("content-type")?.startsWith("text/plain")) return response.text();
  if (response.status === 413) return "That file is larger than this server accepts. Remove what you do not need from it.";
  return `The file did not reach bayesift (status ${response.status}). Reload the page, sign in if asked, and try again.`;
}

async function upload(slot, file, encoding = "") {
  const { limit, tooLarge } = document.querySelector("main").dataset;
  try {
    if (file.size > Number(limit)) throw new Error(tooLarge);
    showMessage(slot, "Sending the file…", "remark");
    const url = `visit/${await connected}/${slot}?name=${encodeURIComponent(file.name)}`;
    const response = await fetch(url, { method: "POST", body: file }).catch(() => {
      throw new Error("The file could not be sent. Close it in other programs, and try again.");
    });
    if (response.status !== 204) throw new Error(await refusal(response));
    showMessage(slot, "");
    hasOwnData = true;
    if (slot === "data") lastTable = file;
    send(slot, { encoding });
  } catch (error) {
    showMessage(slot, error.message);
  }
}

const on = (kind, handle) => Shiny.addCustomMessageHandler(kind, handle);
const connected = new Promise((resolve) => on("visit", (visit) => resolve(visit.token)));
on("replaced", (_) => (isReplaced = true));
on("status", showStatus);
on("problem", showProblem);
on("remark", ({ control, text, kind }) => showMessage(control, text, kind ?? "remark"));
on("step", ({ name }) => showStep(name));
on("clear", ({ control }) => (byId(`field-${control}`).value = ""));
on("arrived", (_) => {
  clearMessages(document);
  if (!byId("reading").contains(document.activeElement)) byId("table").querySelector("button").focus({ preventScroll: true });
  byId("table").scrollIntoView({ block: "end" });
});

document.addEventListener("input", ({ target }) => {
  if (target.type === "file") {
    // An encoding that was chosen with no file at hand is for the next one.
    const encoding = lastTable || target.name !== "data" ? "" : byId("field-encoding")?.value;
    if (target.files.length) upload(target.name, target.files[0], encoding).then(() => (target.value = ""));
    return;
  }
  if (target.name === "encoding") {
    return lastTable ? upload("data", lastTable, target.value) : showMessage("encoding", "Now choose the file again.", "remark");
  }
  const channel = target.closest("[data-send]")?.dataset.send;
  if (!channel) return;
  // The cure for a mistake is often in another control, so any edit clears it.
  if (channel === "edit") clearMessages(byId("setup"), ".problem");
  if (channel === "answer") clearMessages(target.closest(".answers"));
  send(channel, { control: target.name, value: target.value, checked: Boolean(target.checked) });
});

document.addEventListener("click", ({ target, detail }) => {
  const button = target.closest("button");
  const action = button?.dataset.send;
  // Cancel appears where Run was, so a double click on Run must not reach it.
  if (detail > 1 && ["run", "cancel"].includes(action)) return;
  if (button?.id === "reconnect") location.reload();
  if (button?.dataset.step) showStep(button.dataset.step);
  if (["run", "assign"].includes(action) || target.closest("a[download]")) clearMessages(document, ".problem");
  if (action) connected.then(() => send(action, button.value));
});

// Each step is an entry in the browser's history.
document.addEventListener("shown.bs.tab", ({ target }) => {
  if (target.closest("#step") && target.dataset.value !== stepInAddress()) history.pushState(null, "", `#${target.dataset.value}`);
});
window.addEventListener("popstate", () => showStep(stepInAddress()));

// Bootstrap gives the arrow keys only to tabs that it has met, and a result's tabs arrive later.
$(document).on("shiny:bound", "#results *", () => {
  for (const tab of byId("results").querySelectorAll("[data-bs-toggle=tab]")) bootstrap.Tab.getOrCreateInstance(tab);
});

// A control that is drawn again after an edit keeps the focus.
$(document).on("shiny:value", "#causes", () => {
  const { id } = document.activeElement;
  if (id.startsWith("cause-")) setTimeout(() => byId(id)?.focus({ preventScroll: true }), 50);
});

// A table or a figure that is wider than the window says so, and can be scrolled from the keyboard.
const overflowWatch = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const overflows = target.scrollWidth > target.clientWidth + 1;
    requestAnimationFrame(() => target.classList.toggle("overflows", overflows));
    if (overflows) target.tabIndex = 0;
  }
});
new MutationObserver(() => {
  overflowWatch.disconnect();
  for (const element of document.querySelectorAll(".scrolls, .report figure, .report .table")) overflowWatch.observe(element);
}).observe(document.querySelector("main"), { childList: true, subtree: true });

// A file dropped beside its target would otherwise replace the page.
for (const kind of ["dragover", "drop"]) {
  document.addEventListener(kind, (event) => event.target.type === "file" || event.preventDefault());
}

const reportWidth = () => Shiny.setInputValue("narrow", window.innerWidth < 560);
connected.then((token) => {
  if (token === sessionStorage.getItem(VISIT)) showStep(stepInAddress());
  else history.replaceState(null, "", `#${document.querySelector("#step .active").dataset.value}`);
  if (sessionStorage.getItem(BROKEN) && token !== sessionStorage.getItem(VISIT)) {
    showMessage("data", "The connection was lost for too long, so your files were deleted. Please choose them again.", "caution");
  }
  sessionStorage.removeItem(BROKEN);
  sessionStorage.setItem(VISIT, token);
  reportWidth();
  window.addEventListener("resize", reportWidth);
});
window.addEventListener("beforeunload", (event) => hasOwnData && event.preventDefault());
window.addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
$(document).on("shiny:disconnected", () => {
  hasOwnData = false;
  for (const bar of document.querySelectorAll(".bar")) bar.hidden = bar.id !== "ended";
  setTimeout(reconnect, 1000);
});

// As soon as the server answers again, a reload takes up the visit, unless another tab has done that.
async function reconnect() {
  if (isReplaced) return;
  const response = await fetch("static/icon.svg", { cache: "no-store" }).catch(() => null);
  if (!response?.ok) return setTimeout(reconnect, 1000);
  sessionStorage.setItem(BROKEN, "yes");
  location.reload();
}
