// Pages work without this script. It puts times in the reader's terms, and keeps
// a page that has data-live up to date:
//   - an element with data-refresh takes the new content of the one with its id;
//   - the cards in #queue come, go and are replaced when their data-version changes.

const POLL_MS = 2000;
const GUARD_MS = 1200;

const formats = {
  full: new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit", second: "2-digit" }),
  dated: new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" }),
  clock: new Intl.DateTimeFormat("en-GB", { timeStyle: "short" }),
  distance: new Intl.RelativeTimeFormat("en"),
};

/** @param {Date} date */
function distance(date) {
  const seconds = (date.getTime() - Date.now()) / 1000;
  const size = Math.abs(seconds);
  if (size >= 2 * 86400) return formats.distance.format(Math.round(seconds / 86400), "day");
  if (size >= 3600) return formats.distance.format(Math.round(seconds / 3600), "hour");
  if (size >= 60) return formats.distance.format(Math.round(seconds / 60), "minute");
  return seconds > 5 ? "in under a minute" : "just now";
}

/** @param {Document} page */
function showTimes(page) {
  for (const time of page.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    const absolute = date.getFullYear() === new Date().getFullYear() ? formats.full : formats.dated;
    const text = time.dataset.as === "distance" ? distance(date) : (time.dataset.as === "clock" ? formats.clock : absolute).format(date);
    time.title ||= time.textContent ?? "";
    if (time.textContent !== text) time.textContent = text;
  }
}

let guardedUntil = 0;

// A tap that was aimed before the cards moved must not decide on another one.
function guard() {
  guardedUntil = Date.now() + GUARD_MS;
  document.body.classList.add("guarded");
  setTimeout(() => document.body.classList.toggle("guarded", Date.now() < guardedUntil), GUARD_MS + 20);
}

document.addEventListener("submit", (event) => {
  if (Date.now() < guardedUntil && /** @type {Element} */ (event.target).matches(".decide")) event.preventDefault();
});

/** @param {Element} queue @param {Element} fresh */
function updateQueue(queue, fresh) {
  const incoming = new Map([...fresh.children].map((card) => [card.id, card]));
  for (const card of [...queue.children]) {
    const next = incoming.get(card.id);
    incoming.delete(card.id);
    if (next?.getAttribute("data-version") === card.getAttribute("data-version")) continue;
    guard();
    const comment = next?.querySelector("textarea");
    if (comment) comment.value = card.querySelector("textarea")?.value ?? "";
    const typing = card.contains(document.activeElement);
    card.replaceWith(...(next ? [next] : []));
    if (typing) (comment ?? document.querySelector("main"))?.focus({ preventScroll: true });
  }
  queue.append(...incoming.values());
}

/**
 * Leaves alone a part that the reader is using, and then returns false.
 * @param {Document} fresh
 */
function update(fresh) {
  let whole = true;
  const queue = document.getElementById("queue");
  const places = () => [...document.querySelectorAll(".decide")].map((form) => form.getBoundingClientRect().top);
  const before = places();
  showTimes(fresh);
  document.title = fresh.title;
  for (const part of document.querySelectorAll("[data-refresh]")) {
    const next = fresh.getElementById(part.id);
    if (!next || next.innerHTML === part.innerHTML) continue;
    if (part.querySelector(":focus, details[open]")) whole = false;
    else part.replaceChildren(...next.cloneNode(true).childNodes);
  }
  const cards = fresh.getElementById("queue");
  if (queue && cards) updateQueue(queue, cards);
  const after = places();
  if (before.some((top, i) => top !== after[i])) guard();
  return whole;
}

/** @param {string} address */
async function follow(address) {
  const offline = /** @type {HTMLElement} */ (document.getElementById("offline"));
  for (let tag = ""; ; ) {
    await new Promise((resolve) => setTimeout(resolve, document.hidden ? 5 * POLL_MS : POLL_MS));
    try {
      const answer = await fetch(address, { headers: { "If-None-Match": tag }, signal: AbortSignal.timeout(10_000) });
      if (answer.redirected) return location.assign(answer.url); // signed out
      offline.hidden = answer.ok || answer.status === 304;
      if (answer.ok) {
        const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
        const whole = update(fresh);
        if (whole && !fresh.body.dataset.live) return; // it will not change again
        tag = (whole && answer.headers.get("ETag")) || "";
      }
    } catch {
      offline.hidden = false;
    }
  }
}

showTimes(document);
setInterval(() => showTimes(document), 15_000);
/** @type {HTMLFormElement | null} */ (document.querySelector("form[data-automatic]"))?.submit();
if (document.body.dataset.live) follow(document.body.dataset.live);
