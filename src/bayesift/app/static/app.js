// Reports what the visitor does to the server, and shows its messages. The server holds all that is entered.
"use strict";

const byId = (id) => document.getElementById(id);
const isVisible = (element) => Boolean(element?.getClientRects().length);
const send = (name, value) => Shiny.setInputValue(name, value, { priority: "event" });
let hasOwnData = false;

function showStep(name) {
  const tab = document.querySelector(`#step [data-value="${name}"]`);
  if (tab.classList.contains("active")) return;
  tab.click();
  window.scrollTo(0, 0);
  tab.focus();
}

function showMessage(control, text, kind = "problem") {
  const place = byId(`problem-${control}`);
  if (!place) return;
  place.className = kind;
  place.textContent = text;
  byId(`field-${control}`)?.setAttribute("aria-invalid", Boolean(text) && kind === "problem");
}

function clearProblems(within) {
  for (const place of within.querySelectorAll("[id^=problem-]:not(:empty)")) showMessage(place.id.slice(8), "");
}

function showProblem({ control, text, quietly }) {
  if (quietly) return showMessage(control, text);
  const step = (byId(`problem-${control}`) ?? byId("setup")).closest(".tab-pane").dataset.value;
  showStep(step);
  byId(`problem-${control}`)?.closest("details")?.setAttribute("open", "");
  if (!isVisible(byId(`problem-${control}`)?.parentElement)) control = "run";
  showMessage(control, text);
  const field = byId(`field-${control}`);
  (field.querySelector("input:checked, input") ?? field).focus({ preventScroll: true });
  byId(`problem-${control}`).scrollIntoView({ block: "center" });
}

function showStatus({ title, detail, share }) {
  const bar = byId("status");
  const hadFocus = bar.contains(document.activeElement);
  const appears = bar.hidden && title;
  bar.hidden = !title;
  if (appears && document.activeElement === byId("field-run")) bar.querySelector("button").focus();
  if (!title) return hadFocus && byId("field-run")?.focus({ preventScroll: true });
  for (const [id, text] of [["status-title", `${title}…`], ["status-detail", detail]]) {
    if (byId(id).textContent !== text) byId(id).textContent = text;
  }
  if (share) byId("status-share").value = share;
  else byId("status-share").removeAttribute("value");
}

async function upload(input) {
  const [file] = input.files;
  const { limit, tooLarge } = document.querySelector("main").dataset;
  if (!file) return;
  try {
    if (file.size > Number(limit)) throw new Error(tooLarge);
    showMessage(input.name, "Sending the file…", "remark");
    const url = `${await connected}${input.name}?name=${encodeURIComponent(file.name)}`;
    const response = await fetch(url, { method: "POST", body: file }).catch(() => {
      throw new Error("The file could not be sent. Close it in other programs, and try again.");
    });
    if (!response.ok) throw new Error(response.status === 413 ? tooLarge : await response.text());
    showMessage(input.name, "");
    hasOwnData = true;
    send(input.name, file.name);
  } catch (error) {
    showMessage(input.name, error.message);
  }
  input.value = "";
}

const on = (kind, handle) => Shiny.addCustomMessageHandler(kind, handle);
const connected = new Promise((resolve) => on("visit", (visit) => resolve(visit.address)));
on("status", showStatus);
on("problem", showProblem);
on("remark", ({ control, text }) => showMessage(control, text, "remark"));
on("step", ({ name }) => showStep(name));
on("clear", ({ control }) => (byId(`field-${control}`).value = ""));
on("arrived", ({ target }) => {
  clearProblems(document);
  byId(target).querySelector("button").focus({ preventScroll: true });
  byId(target).scrollIntoView({ block: "end" });
});

document.addEventListener("input", ({ target }) => {
  if (target.type === "file") return upload(target);
  const channel = target.closest("[data-send]")?.dataset.send;
  if (!channel) return;
  if (channel !== "find") clearProblems(target.closest("li, fieldset, .answers, .field") ?? target);
  send(channel, { control: target.name, value: target.value, checked: Boolean(target.checked) });
});

document.addEventListener("click", ({ target, detail }) => {
  const button = target.closest("button");
  // Cancel appears where Run was, so a double click on Run must not reach it.
  if (detail > 1 && ["run", "cancel"].includes(button?.dataset.send)) return;
  if (target.matches(".report img")) target.classList.toggle("enlarged");
  if (button?.dataset.step) showStep(button.dataset.step);
  if (button?.dataset.send === "run" || target.closest("a[download]")) clearProblems(document);
  if (button?.dataset.send) connected.then(() => send(button.dataset.send, button.value));
});

// A file dropped beside its target would otherwise replace the page, and end the visit.
for (const kind of ["dragover", "drop"]) {
  document.addEventListener(kind, (event) => event.target.type === "file" || event.preventDefault());
}

const reportWidth = () => Shiny.setInputValue("narrow", window.innerWidth < 560);
connected.then(() => {
  reportWidth();
  window.addEventListener("resize", reportWidth);
});
window.addEventListener("beforeunload", (event) => hasOwnData && event.preventDefault());
$(document).on("shiny:disconnected", () => {
  hasOwnData = false;
  byId("status").hidden = true;
  byId("ended").hidden = false;
});
