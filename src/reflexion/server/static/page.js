// The pages work without this. It adds the choice of theme, local times, keys, drafts, kept filters and live updates.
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

function sayOffline(message) {
  const notice = document.getElementById("offline");
  if (notice.textContent !== message) notice.textContent = message;
  notice.hidden = !message;
}

// A comment is on one attempt, and must not move to the next.
function draftKey(field) {
  return `draft ${field.id} ${field.dataset.attempt ?? ""}`;
}

// Takes the story anew from the server, and keeps what the reader has opened, typed or focused.
async function refresh() {
  const response = await fetch(location.pathname);
  if (response.status === 401) return sayOffline("You were signed out, so this page no longer updates. Reload it to sign in.");
  if (!response.ok) return sayOffline(`The server answers with the error ${response.status}, so this page may be out of date.`);
  sayOffline("");
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("story");
  const old = document.getElementById("story");
  if (fresh.dataset.events === old.dataset.events && fresh.dataset.status === old.dataset.status) return;
  const twin = (element) => fresh.querySelector(`[id="${element.id}"]`);
  for (const details of old.querySelectorAll("details[open]")) twin(details)?.setAttribute("open", "");
  for (const field of fresh.querySelectorAll("textarea[id]")) field.value = sessionStorage.getItem(draftKey(field)) ?? "";
  const focused = old.contains(document.activeElement) && twin(document.activeElement.closest("[id]"));
  old.replaceWith(fresh);
  if (focused) (focused.querySelector("summary") ?? focused).focus({ preventScroll: true });
  showLocalTimes();
}

async function followRun() {
  while (["running", "waiting"].includes(document.getElementById("story")?.dataset.status)) {
    await new Promise((resolve) => setTimeout(resolve, 700));
    if (!document.hidden) await refresh().catch(() => sayOffline("The server cannot be reached, so this page may be out of date. It keeps trying."));
  }
}

// What is typed stays in this tab until the server has taken it: another card, an error or signing in cannot lose it.
function keepDrafts() {
  const wasRefused = document.querySelector("#refusal, #login");
  if (sessionStorage.sent && !wasRefused) sessionStorage.removeItem(sessionStorage.sent);
  sessionStorage.removeItem("sent");
  for (const field of document.querySelectorAll("textarea[id]")) {
    field.value ||= sessionStorage.getItem(draftKey(field)) ?? "";
  }
  document.addEventListener("input", ({ target }) => {
    if (target.matches("textarea[id]")) sessionStorage.setItem(draftKey(target), target.value);
  });
  document.addEventListener("submit", ({ target, defaultPrevented }) => {
    if (defaultPrevented) return;
    const field = target.querySelector("textarea[id]");
    sessionStorage.sent = field ? draftKey(field) : "";
    if (target.action.endsWith("/logout")) sessionStorage.clear();
  });
}

// The second click of a double click may land on whatever the next page has in that place.
function ignoreSecondClick(event) {
  if (event.detail > 1 && event.target.closest("form button")) event.preventDefault();
}

// From the page of one run, lesson or example, the way back leads to the list as it was left.
function keepFilters() {
  const [, list, item] = location.pathname.split("/");
  if (!["runs", "lessons", "examples"].includes(list)) return;
  if (item) {
    for (const link of document.querySelectorAll(`a[href="/${list}"]`)) link.search = sessionStorage.getItem(`filter ${list}`) ?? "";
  } else {
    const query = new URLSearchParams(location.search);
    query.delete("retired");
    sessionStorage.setItem(`filter ${list}`, query);
  }
}

function confirmFirst(event) {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
}

function refuseBlankText({ target }) {
  if (target.matches("textarea[required]")) target.setCustomValidity(target.value.trim() ? "" : "Write something here.");
}

function onChange({ target }) {
  if (target.form?.matches("[data-sent-on-change]")) target.form.requestSubmit();
  if (target.id === "tick-all") {
    for (const box of target.form.querySelectorAll("[name=ids]")) box.checked = target.checked;
  }
}

addEventListener("DOMContentLoaded", () => {
  document.getElementById("theme").addEventListener("click", switchTheme);
  document.addEventListener("keydown", onKey);
  document.addEventListener("submit", confirmFirst);
  document.addEventListener("input", refuseBlankText);
  document.addEventListener("change", onChange);
  document.addEventListener("click", ignoreSecondClick);
  keepDrafts();
  keepFilters();
  showLocalTimes();
  followRun();
});
