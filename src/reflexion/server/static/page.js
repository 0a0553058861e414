// The pages work without this. It adds the choice of theme, local times, keys, drafts and a run's live updates.
"use strict";

const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = localStorage.theme = dark ? "light" : "dark";
}

function showLocalTimes() {
  const form = { dateStyle: "medium", timeStyle: "short" };
  for (const time of document.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString(undefined, form);
  }
}

function onKey(event) {
  if (event.target.closest("input, textarea, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const search = document.getElementById("search");
  if (event.key === "/" && search) {
    event.preventDefault();
    search.focus();
  } else if (event.key === "j" || event.key === "k") {
    const items = [...document.querySelectorAll(".item")];
    items[items.indexOf(document.activeElement) + (event.key === "j" ? 1 : -1)]?.focus();
  }
}

// Takes the story anew from the server, and keeps what the reader has opened, typed or focused.
async function refresh() {
  const response = await fetch(location.pathname);
  if (!response.ok) return;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("story");
  const old = document.getElementById("story");
  if (fresh.dataset.events === old.dataset.events && fresh.dataset.status === old.dataset.status) return;
  const twin = (element) => fresh.querySelector(`[id="${element.id}"]`);
  for (const details of old.querySelectorAll("details[open]")) twin(details)?.setAttribute("open", "");
  for (const field of old.querySelectorAll("textarea")) if (twin(field)) twin(field).value = field.value;
  const focused = old.contains(document.activeElement) && twin(document.activeElement.closest("[id]"));
  old.replaceWith(fresh);
  if (focused) (focused.querySelector("summary") ?? focused).focus({ preventScroll: true });
  showLocalTimes();
}

async function followRun() {
  while (["running", "waiting"].includes(document.getElementById("story")?.dataset.status)) {
    await new Promise((resolve) => setTimeout(resolve, 700));
    if (!document.hidden) await refresh().catch(() => {}); // the server may be restarting
  }
}

// What is typed stays in this tab until the server has taken it: another card, an error or signing in cannot lose it.
function keepDrafts() {
  const wasRefused = document.querySelector("#refusal, #login");
  if (sessionStorage.sent && !wasRefused) sessionStorage.removeItem(`draft ${sessionStorage.sent}`);
  sessionStorage.removeItem("sent");
  for (const field of document.querySelectorAll("textarea[id]")) {
    field.value ||= sessionStorage.getItem(`draft ${field.id}`) ?? "";
  }
  document.addEventListener("input", ({ target }) => {
    if (target.matches("textarea[id]")) sessionStorage.setItem(`draft ${target.id}`, target.value);
  });
  document.addEventListener("submit", ({ target }) => {
    sessionStorage.sent = target.querySelector("textarea[id]")?.id ?? "";
    if (target.action.endsWith("/logout")) sessionStorage.clear();
  });
}

// The second click of a double click may land on whatever the next page has in that place.
function ignoreSecondClick(event) {
  if (event.detail > 1 && event.target.closest("form button")) event.preventDefault();
}

addEventListener("DOMContentLoaded", () => {
  document.getElementById("theme").addEventListener("click", switchTheme);
  document.addEventListener("keydown", onKey);
  document.addEventListener("submit", (event) => {
    if (event.target.dataset.confirm && !confirm(event.target.dataset.confirm)) event.preventDefault();
  });
  document.addEventListener("click", ignoreSecondClick);
  keepDrafts();
  showLocalTimes();
  followRun();
});
