const [timeline, lanes, ticks, cursor, zoom, viewer, list, shown, original] =
  ["timeline", "lanes", "ticks", "cursor", "zoom", "viewer", "list", "shown", "original"]
    .map((id) => document.getElementById(id));
const rows = [...document.querySelectorAll("#list tbody tr")];
const duration = Number(timeline.dataset.duration) || 1;
const STEPS_S = [0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];
const TICK_PX = 70;
const MOST_ZOOM = Math.min(200, Math.max(2, duration / 10));
let selected = null;
let position = 0;
let recording = null;

// The cursor stays in the middle. Without one, the time that was there does.
function layOut() {
  const middle = cursor.hidden ? (timeline.scrollLeft + timeline.clientWidth / 2) / lanes.offsetWidth : position / duration;
  lanes.style.width = `${100 * MOST_ZOOM ** zoom.value}%`;
  const perSecond = lanes.offsetWidth / duration;
  const step = STEPS_S.find((each) => each * perSecond >= TICK_PX) ?? duration;
  ticks.replaceChildren();
  for (let time = 0; (duration - time) * perSecond > TICK_PX * 0.7; time += step) {
    const tick = ticks.appendChild(document.createElement("span"));
    tick.style.left = `${(100 * time) / duration}%`;
    tick.textContent = clock(time, step < 1 ? 1 : 0);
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

function seek(time) {
  position = Math.min(duration, Math.max(0, time));
  cursor.hidden = false;
  cursor.style.left = `${(100 * position) / duration}%`;
  const place = cursor.offsetLeft - timeline.scrollLeft;
  if (place < 0 || place > timeline.clientWidth) timeline.scrollLeft += place - timeline.clientWidth / 2;
  for (const lane of lanes.querySelectorAll(".lane")) {
    lane.setAttribute("aria-valuenow", position);
    lane.setAttribute("aria-valuetext", clock(position));
  }
}

// Shows an event's details, or with null takes them away.
function select(row) {
  stop();
  selected?.removeAttribute("aria-current");
  selected = row;
  row?.setAttribute("aria-current", "true");
  viewer.replaceChildren(...(row ? [cardOf(row)] : []));
  if (row) seek(Number(row.dataset.start));
  else cursor.hidden = true;
}

function hear() {
  if (viewer.firstElementChild.dataset.sound) playCard(viewer.firstElementChild);
}

function filter() {
  for (const row of rows) row.hidden = shown.value !== "" && row.dataset.lane !== shown.value;
  if (selected?.hidden) select(null);
  history.replaceState({ shown: shown.value }, "");
}

// Selects an event that was found on the timeline, and brings it into the list's view.
function reveal(row) {
  if (row.hidden) {
    shown.value = row.dataset.lane;
    filter();
  }
  list.scrollTop = row.offsetTop - list.clientHeight / 2;
  select(row);
}

const rowsOf = (lane) => rows.filter((row) => row.dataset.lane === lane?.dataset.lane);

function nearest(own, time) {
  const distance = (row) => Math.max(row.dataset.start - time, time - row.dataset.end);
  return own.reduce((best, row) => (distance(row) < distance(best) ? row : best));
}

// Whether a file has the recording's size, and the same Adler-32 checksum in its middle.
async function isRecording(file) {
  const [size, start, end, checksum] = original.dataset.sample.split(" ").map(Number);
  let [low, high] = [1, 0];
  for (const byte of new Uint8Array(await file.slice(start, end).arrayBuffer())) {
    low = (low + byte) % 65521;
    high = (high + low) % 65521;
  }
  return file.size === size && high * 65536 + low === checksum;
}

lanes.addEventListener("click", (click) => {
  const own = rowsOf(click.target.closest(".lane"));
  if (!own.length) return;
  reveal(nearest(own, (duration * (click.clientX - lanes.getBoundingClientRect().left)) / lanes.offsetWidth));
  hear();
});
lanes.addEventListener("keydown", (press) => {
  const own = rowsOf(press.target);
  const page = (duration * timeline.clientWidth) / lanes.offsetWidth / 10;
  const time = { PageUp: position - page, PageDown: position + page, Home: 0, End: duration }[press.key];
  const onward = { ArrowRight: true, ArrowLeft: false }[press.key];
  const replay = press.key === "Enter" || press.key === " ";
  if ((time ?? onward) === undefined && !replay) return;
  if (press.altKey || press.ctrlKey || press.metaKey) return;
  press.preventDefault();
  if (time !== undefined) {
    if (own.length) reveal(nearest(own, time));
    return seek(time);
  }
  const others = own.filter((row) => row !== selected || Number(row.dataset.start) !== position);
  const next = onward ? others.find((row) => row.dataset.start >= position) : others.findLast((row) => row.dataset.start <= position);
  const row = replay ? selected : next;
  if (!row) return;
  reveal(row);
  hear();
});
list?.addEventListener("click", (click) => {
  const row = click.target.closest("tbody tr");
  if (!row) return;
  select(row);
  hear();
});
shown?.addEventListener("change", filter);
original?.addEventListener("change", async () => {
  const [file] = original.files;
  recording = file ? URL.createObjectURL(file) : null;
  select(selected);
  document.getElementById("other-file").hidden = !file || (await isRecording(file));
});
zoom.addEventListener("input", layOut);
addEventListener("resize", layOut);
layOut();
if (rows.length) {
  // Browsers restore a menu after Back at different moments and without an event, so the page does.
  shown.value = history.state?.shown ?? "";
  filter();
  const listed = rows.filter((row) => !row.hidden);
  select(listed.find((row) => row.querySelector("template")) ?? listed[0] ?? null);
}
