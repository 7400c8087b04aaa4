const [timeline, lanes, ticks, cursor, zoom, viewer, list, shown, original] =
  ["timeline", "lanes", "ticks", "cursor", "zoom", "viewer", "list", "shown", "original"]
    .map((id) => document.getElementById(id));
const rows = [...document.querySelectorAll("#list tbody tr")];
const duration = Number(timeline.dataset.duration) || 1;
const STEPS_S = [0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];
const TICK_PX = 70;
const MOST_ZOOM = Math.min(200, Math.max(2, duration / 10));
let selected = null;
let recording = null;

function tickText(time) {
  const two = (value) => (value < 10 ? "0" : "") + value;
  const [hours, minutes] = [Math.floor(time / 3600), Math.floor(time / 60) % 60];
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(time % 60)}`;
}

function layOut() {
  const middle = (timeline.scrollLeft + timeline.clientWidth / 2) / lanes.offsetWidth;
  lanes.style.width = `${100 * MOST_ZOOM ** zoom.value}%`;
  const perSecond = lanes.offsetWidth / duration;
  const step = STEPS_S.find((each) => each * perSecond >= TICK_PX) ?? duration;
  ticks.replaceChildren();
  for (let time = 0; (duration - time) * perSecond > TICK_PX * 0.7; time += step) {
    const tick = ticks.appendChild(document.createElement("span"));
    tick.style.left = `${(100 * time) / duration}%`;
    tick.textContent = tickText(time);
  }
  timeline.scrollLeft = middle * lanes.offsetWidth - timeline.clientWidth / 2;
}

function cardOf(row) {
  const own = row.querySelector("template");
  const card = (own ?? document.getElementById("bare")).content.firstElementChild.cloneNode(true);
  if (own) return card;
  card.querySelector("b").textContent = `${row.cells[1].textContent} at ${row.cells[0].textContent}`;
  if (recording) {
    const start = Math.max(0, row.dataset.start - 1);
    Object.assign(card.dataset, { sound: recording, start, length: row.dataset.end - start + 1 });
    card.querySelector(".play").hidden = false;
    card.querySelector("span").textContent = "Played from the file that you opened.";
  }
  return card;
}

function select(row) {
  stop();
  selected?.removeAttribute("aria-current");
  selected = row;
  row.setAttribute("aria-current", "true");
  viewer.replaceChildren(cardOf(row));
  cursor.hidden = false;
  cursor.style.left = `${(100 * row.dataset.start) / duration}%`;
  const place = cursor.offsetLeft - timeline.scrollLeft;
  if (place < 0 || place > timeline.clientWidth) timeline.scrollLeft += place - timeline.clientWidth / 2;
}

function hear(row) {
  select(row);
  if (viewer.firstElementChild.dataset.sound) play(viewer.firstElementChild);
}

function filter() {
  for (const row of rows) row.hidden = shown.value !== "" && row.dataset.lane !== shown.value;
}

lanes.addEventListener("click", (click) => {
  const lane = click.target.closest(".lane")?.dataset.lane;
  const own = rows.filter((row) => row.dataset.lane === lane);
  if (!own.length) return;
  const time = (duration * (click.clientX - lanes.getBoundingClientRect().left)) / lanes.offsetWidth;
  const distance = (row) => Math.max(row.dataset.start - time, time - row.dataset.end);
  const nearest = own.reduce((best, row) => (distance(row) < distance(best) ? row : best));
  if (nearest.hidden) {
    shown.value = lane;
    filter();
  }
  list.scrollTop = nearest.offsetTop - list.clientHeight / 2;
  hear(nearest);
});
list?.addEventListener("click", (click) => {
  const row = click.target.closest("tbody tr");
  if (row) hear(row);
});
shown?.addEventListener("change", filter);
original?.addEventListener("change", () => {
  recording = original.files.length ? URL.createObjectURL(original.files[0]) : null;
  select(selected);
});
zoom.addEventListener("input", layOut);
addEventListener("resize", layOut);
layOut();
if (rows.length) select(rows.find((row) => row.querySelector("template")) ?? rows[0]);
