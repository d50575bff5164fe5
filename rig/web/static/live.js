// Keeps the page current, and says so as soon as it is not.
"use strict";

const EVERY_MS = 2000;
const STALE_MS = 1000 * Number(document.body.dataset.staleS);
const lost = document.getElementById("lost");
let heardAt = Date.now();
let why = "";
let asking = false;

function judge() {
  const stale = Boolean(why) || Date.now() - heardAt > STALE_MS;
  const style = { dateStyle: "medium", timeStyle: "medium" };
  const since = new Date(heardAt).toLocaleString("en-GB", style);
  const text = `These data are stale. ${why || "Rig has not answered"} since ${since}.`;
  if (stale && lost.textContent !== text) lost.textContent = text;
  lost.hidden = !stale;
  document.body.classList.toggle("doubtful", stale);
}

async function refresh() {
  judge();
  if (asking || document.hidden) return;
  asking = true;
  try {
    // An address with a password in it cannot be fetched, so it is put together without.
    const address = location.origin + location.pathname + location.search;
    const response = await fetch(address, { signal: AbortSignal.timeout(STALE_MS) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.querySelector("body[data-stale-s] > main");
    if (fresh) {
      show(fresh);
      document.title = page.title;
      heardAt = Date.now();
    }
    why = fresh ? "" : "This browser has been refused";
  } catch {
    why = "Rig has not answered";
  }
  asking = false;
  judge();
}

// Parts that are unchanged stay, so that a tap or a selection in them is not lost.
function show(fresh) {
  const main = document.querySelector("main");
  const before = [...main.children];
  const after = [...fresh.children];
  main.className = fresh.className;
  if (before.length !== after.length) {
    main.replaceChildren(...after);
    return;
  }
  before.forEach((part, index) => {
    if (!part.isEqualNode(after[index])) part.replaceWith(after[index]);
  });
}

setInterval(refresh, EVERY_MS);
document.addEventListener("visibilitychange", refresh);
window.addEventListener("pageshow", judge);
