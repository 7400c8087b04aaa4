// The server owns the checked list. The page asks for a change, and shows what the server saved.
const $ = (id) => document.getElementById(id);
const buttonOf = (action) => document.querySelector(`[data-action="${action}"]`);
const RATE_HZ = 16000;
const CONTEXT_S = 0.5;
const NEW_EVENT_S = 0.4;
const SHORTEST_S = 0.01;
const SPANS_S = [1.5, 3, 6, 12, 24, 48];
const PREFETCHED = 3;
const MOST_CLIPS = 10;
const LISTED = 13;
const POLL_MS = 1000;
const SLOW_MS = 300;
const BLOCKED = "Press Space or Play to start listening.";
const WORDS = { pending: "to check", kept: "kept", rejected: "rejected" };
const MARKS = { pending: "○", kept: "✓", rejected: "✕" };

// What the server said last.
const rows = new Map();
let server = { revision: 0, labels: [], training: {} };
let recordings = [];
// The shown events in their order, and the one in hand.
let queue = [];
let currentId = null;
let view = { recording: 0, start: 0, end: 1 };
let span = 6;
// While the listener goes through the recording view by view, a decision does not move the view.
let browsing = false;
// After retraining, the next event is the least certain of all.
let reranked = false;
let position = 0;

const current = () => rows.get(currentId);
const events = () => [...rows.values()].filter((row) => row.status !== "heard");
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const named = (row) => `${row.label} at ${clock(row.start)}`;
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const inView = (row) => row.recording === view.recording && row.end > view.start && row.start < view.end;
const whollyInView = (row) => inView(row) && row.start >= view.start && row.end <= view.end;
const styles = getComputedStyle(document.documentElement);
const colour = (name) => styles.getPropertyValue(`--${name}`);

// Strings among `children` become text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function say(text, important = false) {
  $("message").textContent = text;
  $("message").classList.toggle("important", important);
}

// Talking to the server

class Unreachable extends Error {}

async function ask(path, query, body) {
  const post = body && { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, post).catch(() => null);
  if (!response || response.status === 403) {
    throw new Unreachable("nonlex review has stopped. Run the same command again, and open its new address.");
  }
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// Shows what is wrong until the same `kind` of request succeeds. A lost decision outranks the rest.
const troubles = { saving: "", server: "", sound: "" };
function warn(kind, text = "") {
  troubles[kind] = text;
  const shown = troubles.saving || troubles.server || troubles.sound;
  if ($("trouble").textContent !== shown) $("trouble").textContent = shown;
  $("trouble").hidden = !shown;
  $("saved").textContent = troubles.saving ? "Not saved" : `Saved in ${$("saved").dataset.name}`;
}

function accept(state) {
  if (state.revision < server.revision) return false;
  const changed = state.revision > server.revision;
  for (const id of state.removed) rows.delete(id);
  for (const row of state.rows) rows.set(row.id, row);
  const relabelled = String(state.labels) !== String(server.labels);
  const retrained = JSON.stringify(state.training) !== JSON.stringify(server.training);
  const rescored = server.revision > 0 && state.training.rescored !== server.training.rescored;
  server = state;
  if (rescored) {
    $("order").value = "score";
    reranked = true;
    remember();
  }
  if (relabelled) drawLabels();
  if (retrained) drawTraining();
  if (changed || rescored) arrange();
  return changed || rescored;
}

// Resolves once the change is on disk, to the number of rows changed and one of them; else to null.
async function save(action, values = {}) {
  const slow = setTimeout(() => ($("saved").textContent = "Saving…"), SLOW_MS);
  try {
    const state = await ask("change", { since: server.revision }, { action, ...values });
    accept(state);
    warn("saving");
    return { count: state.count, row: rows.get(state.touched) };
  } catch (error) {
    warn("saving", `Not saved: ${error.message}`);
    say("");
    draw();
    return null;
  } finally {
    clearTimeout(slow);
  }
}

// Brings in the decisions of other tabs and the progress of training.
async function poll() {
  try {
    if (accept(await ask("state", { since: server.revision })) && !dragging) draw();
    warn("server");
  } catch (error) {
    warn("server", error.message);
  }
}

// Actions run one after another, so that quick keys each meet the event that follows the last.
let lastAction = Promise.resolve();
let waiting = 0;
function inTurn(action) {
  waiting += 1;
  lastAction = lastAction.then(action).catch(reportError).finally(() => (waiting -= 1));
}

// Sound

const clips = new Map();

function samplesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Int16Array(bytes.buffer);
}

function clipOf(stretch) {
  const key = JSON.stringify(stretch);
  const clip = clips.get(key) ?? ask("clip", stretch).then((got) => ({ ...got, samples: samplesOf(got.samples) }));
  clip.catch(() => clips.delete(key));
  clips.delete(key);
  clips.set(key, clip);
  if (clips.size > MOST_CLIPS) clips.delete(clips.keys().next().value);
  return clip;
}

// A file of exactly these samples, since a player stops in mid-file only to the nearest 20 ms or so.
let wavAddress = null;
function wav(samples) {
  const size = samples.byteLength;
  const format = new Uint32Array([16, 0x10001, RATE_HZ, 2 * RATE_HZ, 0x100002]);
  const parts = ["RIFF", new Uint32Array([36 + size]), "WAVEfmt ", format, "data", new Uint32Array([size]), samples];
  URL.revokeObjectURL(wavAddress);
  wavAddress = URL.createObjectURL(new Blob(parts, { type: "audio/wav" }));
  return wavAddress;
}

// `timeAt` turns seconds of the sound into the recording's time.
function sound(samples, timeAt, withPicture) {
  const length = samples.length / RATE_HZ;
  if (!length) return;
  if ($("message").textContent === BLOCKED) say("");
  const video = $("video");
  play(wav(samples), {
    length,
    moved: (share) => moveCursor(timeAt(share * length)),
    stopped: () => video.pause(),
    failed: (error) => {
      if (error.name === "NotAllowedError") say(BLOCKED, true);
      else warn("sound", `This browser cannot play the sound: ${error.message}`);
    },
  });
  if (video.hidden || !withPicture) return;
  video.currentTime = timeAt(0);
  // A picture that is paused before it starts is no failure, and a broken one has its own event.
  video.play().catch(() => {});
}

let latestSound = 0;
async function hear(start, end) {
  const [own, shown] = [++latestSound, view];
  const clip = await clipOf(shown).catch(() => null);
  if (!clip || own !== latestSound || shown !== view) return;
  const [from, to] = [start, end].map((time) => clamp(time, view.start, view.end));
  const at = (time) => Math.round((time - view.start) * RATE_HZ);
  sound(clip.samples.subarray(at(from), at(to)), (time) => from + time, true);
}

const hearEvent = (row) => hear(row.start - CONTEXT_S, row.end + CONTEXT_S);

async function hearCut(row) {
  const [own, shown] = [++latestSound, view];
  try {
    const { samples, start, splice, removed, reason } = await ask("cut", { id: row.id });
    if (own !== latestSound || shown !== view) return;
    say(reason ? `nonlex cut would leave this one in: ${reason}.` : `The cut takes out ${removed.toFixed(2)} s.`);
    sound(samplesOf(samples), (time) => start + time + (start + time > splice ? removed : 0), false);
  } catch (error) {
    say(error.message, true);
  }
}

// Drawing

const regions = WaveSurfer.Regions.create();
const wave = WaveSurfer.create({
  container: "#wave",
  height: "auto",
  waveColor: "#46515e",
  progressColor: "#46515e",
  cursorWidth: 0,
  interact: false,
  plugins: [regions],
});
// The view that the waveform shows, which lags behind `view` while a clip loads.
let drawnView = null;
let drawingRegions = false;
let dragging = false;

function moveCursor(time) {
  position = clamp(time, view.start, view.end);
  $("cursor").style.translate = `${(100 * (position - view.start)) / (view.end - view.start)}%`;
}

// Drawing would hold up the sound, which the listener is waiting for.
const soundFirst = () =>
  new Promise((resume) => {
    player.addEventListener("playing", resume, { once: true });
    setTimeout(resume, 50);
  });

async function drawClip() {
  const own = view;
  $("plot").setAttribute("aria-busy", "true");
  try {
    const clip = await clipOf(own);
    if (own !== view) return;
    drawPicture(clip.video);
    await soundFirst();
    if (own !== view) return;
    $("spectrogram").src = clip.spectrogram;
    const peaks = new Float32Array(clip.samples).map((sample) => sample / 26000);
    await wave.load("", [peaks], own.end - own.start);
    drawnView = own;
    drawRegions();
    $("plot").setAttribute("aria-busy", "false");
    warn("sound");
  } catch (error) {
    if (own === view) warn(error instanceof Unreachable ? "server" : "sound", error.message);
  }
}

// A video that the browser cannot decode is shown as a still from the server.
const undecodable = new Set();
function drawPicture(hasVideo) {
  const [video, still, { recording }] = [$("video"), $("still"), view];
  const row = current();
  const time = row && inView(row) ? (row.start + row.end) / 2 : (view.start + view.end) / 2;
  video.hidden = !hasVideo || undecodable.has(recording);
  still.hidden = !hasVideo || !video.hidden;
  if (!still.hidden) still.src = `still?recording=${recording}&time=${time}`;
  if (video.hidden) return;
  if (video.dataset.recording !== String(recording)) {
    video.dataset.recording = recording;
    video.src = `video?recording=${recording}`;
  }
  video.currentTime = time;
}

function drawRegions() {
  if (drawnView !== view) return;
  drawingRegions = true;
  regions.clearRegions();
  for (const row of rows.values()) {
    if (!inView(row)) continue;
    const [own, heard] = [row.id === currentId, row.status === "heard"];
    const { element: box } = regions.addRegion({
      id: `row${row.id}`,
      start: Math.max(row.start, view.start) - view.start,
      end: Math.min(row.end, view.end) - view.start,
      color: heard ? colour("kept") : colour(row.status) + (own ? "38" : "1a"),
      content: own || heard ? undefined : element("span", { style: "padding: 0 3px" }, `${MARKS[row.status]} ${row.label}`),
      drag: false,
      resize: own,
      resizeStart: row.start >= view.start,
      resizeEnd: row.end <= view.end,
      minLength: SHORTEST_S,
    });
    box.style.setProperty("--colour", colour(row.status));
    Object.assign(box.style, heard ? { height: "4px", top: "auto", bottom: 0 } : { zIndex: own ? 2 : 1 });
  }
  drawingRegions = false;
}

function drawTicks() {
  const length = view.end - view.start;
  const step = [0.1, 0.2, 0.5, 1, 2, 5, 10].find((each) => (each / length) * $("ticks").clientWidth > 70) ?? 20;
  const ticks = [];
  for (let count = Math.ceil(view.start / step); (count + 0.6) * step < view.end; count++) {
    const style = `left: ${(100 * (count * step - view.start)) / length}%`;
    ticks.push(element("span", { style }, clock(count * step, step < 1 ? 1 : 0)));
  }
  $("ticks").replaceChildren(...ticks);
}

// The server reads a little more of the recording at each request.
const reloaded = new Set();
let levels = { recording: null, values: [] };
async function loadLevels(recording) {
  const own = { recording, values: [] };
  levels = own;
  try {
    for (; !own.done && levels === own; drawOverview()) {
      await lastAction;
      Object.assign(own, await ask("levels", { recording }));
      if (own.stale && !reloaded.has(recording)) {
        reloaded.add(recording);
        clips.clear();
        drawClip();
      }
    }
  } catch (error) {
    if (!(error instanceof Unreachable)) say(error.message, true);
  }
}

function drawOverview() {
  const canvas = $("overview");
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const scale = width / recordings[view.recording].duration;
  const own = [...rows.values()].filter((row) => row.recording === view.recording);
  const bars = (status, top, size) => {
    pen.fillStyle = colour(status);
    for (const row of own) {
      if (row.status === status) pen.fillRect(row.start * scale, top, Math.max(2, (row.end - row.start) * scale), size);
    }
  };
  bars("heard", 0, height);
  pen.fillStyle = "#9aa5b1";
  const [middle, loudest, step] = [(height - 10) / 2, Math.max(1e-4, ...levels.values), width / levels.steps];
  levels.values.forEach((level, index) => {
    const size = Math.max(0.5, (middle - 2) * Math.sqrt(level / loudest));
    pen.fillRect(index * step, middle - size, Math.max(1, step), 2 * size);
  });
  for (const status of ["rejected", "kept", "pending"]) bars(status, height - 9, 9);
  pen.strokeStyle = colour("cursor");
  pen.lineWidth = 2;
  pen.strokeRect(view.start * scale, 1, Math.max(1, (view.end - view.start) * scale), height - 2);
}

function drawList() {
  const later = (row) => row.recording === view.recording && row.end > view.start;
  const place = current() ? queue.indexOf(current()) : queue.findIndex(later);
  const first = clamp(place - 4, 0, Math.max(0, queue.length - LISTED));
  const focused = $("list").contains(document.activeElement);
  const items = queue.slice(first, first + LISTED).map((row) => {
    const cells = [MARKS[row.status], clock(row.start, 1), row.label, row.score?.toFixed(2) ?? ""];
    const title = `${named(row)}, ${WORDS[row.status]}${recordings.length > 1 ? `, in ${recordings[row.recording].name}` : ""}`;
    const properties = { className: row.status, title, ariaLabel: title, ariaCurrent: row.id === currentId };
    const button = element("button", properties, ...cells.map((text) => element("span", {}, text)));
    button.addEventListener("click", () => inTurn(() => goTo(rows.get(row.id))));
    return element("li", {}, button);
  });
  $("list").replaceChildren(...items);
  if (focused) $("list").querySelector("[aria-current=true]")?.focus();
}

function drawLabels() {
  const buttons = server.labels.map((label, index) => {
    const button = element("button", { ariaLabel: `Keep as ${label}` }, element("span", {}, label));
    Object.assign(button.dataset, { action: "relabel", label: index });
    if (index < 9) {
      button.ariaKeyShortcuts = index + 1;
      button.append(element("kbd", { ariaHidden: true }, index + 1));
    }
    return button;
  });
  $("labels").replaceChildren(...buttons);
  const chosen = $("shown").value;
  $("shown").replaceChildren(
    new Option("all events", ""),
    ...server.labels.map((label) => new Option(label, `label:${label}`)),
    ...Object.entries(WORDS).map(([status, word]) => new Option(`only those ${word}`, `status:${status}`)),
  );
  $("shown").value = chosen;
}

function drawTraining() {
  const { running, share, lines = [] } = server.training;
  $("training").hidden = !running;
  if (share) $("training").value = share;
  else $("training").removeAttribute("value");
  buttonOf("retrain").ariaDisabled = Boolean(running);
  if ($("verdicts").textContent !== lines.join("")) $("verdicts").replaceChildren(...lines.map((line) => element("p", {}, line)));
}

const shownLabel = () => ($("shown").value.startsWith("label:") ? $("shown").value.slice(6) : null);
const sureEvents = () => queue.filter((row) => row.status === "pending" && row.score !== null && row.score > $("least").valueAsNumber);
const viewIsHeard = () => [...rows.values()].some((row) => row.status === "heard" && inView(row) && row.start <= view.start && row.end >= view.end);

function drawKeepAbove() {
  const { length } = sureEvents();
  $("keep-above").textContent = `Keep ${counted(length, "event")} unheard`;
  $("keep-above").ariaDisabled = !length;
}

function draw() {
  const [row, all, recording] = [eventInView(), events(), recordings[view.recording]];
  const checked = all.filter((each) => each.status !== "pending").length;
  $("recording").textContent = recording.name;
  $("recordings").value = view.recording;
  $("duration").textContent = clock(recording.duration, 0);
  $("count").textContent = `${checked.toLocaleString("en")} of ${all.length.toLocaleString("en")} checked`;
  Object.assign($("progress"), { max: all.length || 1, value: checked });
  Object.assign($("overview"), { ariaValueMax: recording.duration, ariaValueNow: view.start, ariaValueText: clock(view.start, 0) });
  $("label").textContent = row?.label ?? `${clock(view.start, 1)} to ${clock(view.end, 1)}`;
  Object.assign($("status"), { textContent: WORDS[row?.status] ?? "", className: row?.status ?? "" });
  const facts = row && [clock(row.start), `${(row.end - row.start).toFixed(2)} s`, row.score !== null && `score ${row.score.toFixed(2)}`, row.speaker];
  $("facts").textContent = facts ? facts.filter(Boolean).join(" · ") : "Drag across a missed sound to add it.";
  for (const button of document.querySelectorAll("[data-action]")) {
    if (button.dataset.action in ON_EVENT) button.ariaDisabled = !row;
  }
  buttonOf("undo").ariaDisabled = !server.can_undo;
  buttonOf("redo").ariaDisabled = !server.can_redo;
  buttonOf("heard").firstChild.textContent = viewIsHeard() ? "Unmark view as heard" : "Mark view as fully heard";
  drawKeepAbove();
  drawRegions();
  drawOverview();
  drawList();
}

// Moving about

function arrange() {
  const chosen = $("shown").value;
  const byTime = (a, b) => a.recording - b.recording || a.start - b.start || a.id - b.id;
  const byScore = (a, b) => (a.score ?? 2) - (b.score ?? 2) || byTime(a, b);
  queue = events().filter((row) => ["", `label:${row.label}`, `status:${row.status}`].includes(chosen));
  queue.sort($("order").value === "score" ? byScore : byTime);
}

// Keys decide only an event that is on the screen.
const eventInView = () => (current() && inView(current()) ? current() : null);

const pendingInView = () => queue.find((row) => row.status === "pending" && whollyInView(row));

// The undecided events, from the one after `row` and round to the one before it.
function pendingAfter(row) {
  const place = reranked ? 0 : queue.indexOf(row) + 1;
  return [...queue.slice(place), ...queue.slice(0, place)].filter((each) => each.status === "pending" && each !== row);
}

function stretch(recording, start, length = span) {
  const { duration } = recordings[recording];
  const from = Math.round(1000 * clamp(start, 0, Math.max(0, duration - length))) / 1000;
  return { recording, start: from, end: Math.min(duration, Math.round(1000 * (from + length)) / 1000) };
}

function around(row) {
  const length = clamp(row.end - row.start + 4 * CONTEXT_S, span, SPANS_S.at(-1));
  return stretch(row.recording, Math.min((row.start + row.end - length) / 2, row.start - CONTEXT_S), length);
}

function show(wanted) {
  if (JSON.stringify(wanted) !== JSON.stringify(view) || drawnView !== view) {
    stop();
    view = wanted;
    drawClip();
  }
  if (levels.recording !== view.recording) loadLevels(view.recording);
  moveCursor(view.start);
  drawTicks();
}

async function goTo(row, { stay = false } = {}) {
  if (!row) return;
  currentId = row.id;
  if (!stay || !whollyInView(row)) {
    browsing = reranked = false;
    show(around(row));
  }
  const started = hearEvent(row);
  moveCursor(row.start);
  draw();
  started.then(async () => {
    const soon = new Set([...pendingAfter(row).slice(0, PREFETCHED), queue[queue.indexOf(row) + 1]]);
    for (const each of soon) if (each && currentId === row.id) await clipOf(around(each)).catch(() => null);
  });
}

// Shows and plays a stretch whatever its events, which is how missed ones are found.
function browse(recording, start, done = "") {
  show(stretch(recording, start));
  say(`${done} Now: ${clock(view.start, 1)} to ${clock(view.end, 1)}.`);
  browsing = true;
  currentId = pendingInView()?.id;
  hear(view.start, view.end);
  draw();
  clipOf(stretch(recording, view.end)).catch(() => null);
}

function step(direction) {
  const place = queue.indexOf(current());
  const middle = (view.start + view.end) / 2;
  // With no event in hand, it is the nearest in time on that side.
  const ahead = (row) => direction * (1e6 * (row.recording - view.recording) + row.start - middle);
  const nearest = () => queue.filter((row) => ahead(row) > 0).sort((a, b) => ahead(a) - ahead(b))[0];
  const row = place < 0 ? nearest() : queue[place + direction];
  if (row) say(`${named(row)}, ${WORDS[row.status]}.`);
  else say(direction > 0 ? "There is no later event." : "There is no earlier event.");
  goTo(row);
}

function zoom(direction) {
  span = SPANS_S[clamp(SPANS_S.indexOf(span) + direction, 0, SPANS_S.length - 1)];
  show(eventInView() ? around(current()) : stretch(view.recording, (view.start + view.end - span) / 2));
  draw();
}

// Goes to the first event left to check, and says so when there is none.
function resume(done = "", next = pendingAfter(null)[0]) {
  const left = events().filter((row) => row.status === "pending").length;
  if (next) say(`${done} Now: ${named(next)}.`);
  else if (left) say(`${done} None of those shown is left to check; ${left} others are.`, true);
  else if (events().length) say(`${done} Every event is checked and saved. You can close this page.`, true);
  else say("There are no events. Listen, and add those that you hear.", true);
  if (next) goTo(next);
  else draw();
}

// Changing the list

async function decide(row, status, label = row.label) {
  const following = pendingAfter(row)[0] ?? queue[queue.indexOf(row) + 1];
  const saved = await save("decide", { id: row.id, status, label });
  if (!saved) return;
  stop();
  const done = `${status === "kept" ? "Kept" : "Rejected"} ${named(rows.get(row.id))}.`;
  if (browsing) {
    say(done);
    return pendingInView() ? goTo(pendingInView(), { stay: true }) : draw();
  }
  const next = rows.get(following?.id);
  // Going through decided events again moves on as well.
  resume(done, next && (next.status === "pending" || row.status !== "pending") ? next : (pendingAfter(null)[0] ?? null));
}

async function resize(row, start, end) {
  const saved = await save("resize", { id: row.id, start, end });
  if (!saved) return;
  const moved = rows.get(row.id);
  say(`Now from ${clock(moved.start)} to ${clock(moved.end)}.`);
  if (!whollyInView(moved)) show(around(moved));
  hear(moved.start, moved.end);
  draw();
}

function nudge(row, startBy, endBy) {
  const start = clamp(row.start + startBy, 0, row.end - SHORTEST_S);
  return resize(row, start, clamp(row.end + endBy, start + SHORTEST_S, recordings[row.recording].duration));
}

async function add(start, end) {
  const label = shownLabel() ?? current()?.label ?? server.labels[0];
  const saved = await save("add", { recording: view.recording, start, end, label });
  if (!saved) return;
  say(`Added ${named(saved.row)}. A number key gives it another label.`);
  goTo(saved.row, { stay: true });
}

async function markHeard() {
  const heard = !viewIsHeard();
  if (!(await save("mark_heard", { ...view, heard }))) return;
  const done = `${clock(view.start, 1)} to ${clock(view.end, 1)} is ${heard ? "" : "no longer "}marked as fully heard.`;
  if (heard && view.end < recordings[view.recording].duration) return browse(view.recording, view.end, done);
  say(done);
  draw();
}

async function revert(action) {
  const saved = await save(action);
  if (!saved) return;
  const { count, row } = saved;
  const event = row?.status === "heard" ? null : row;
  const what = count > 1 && event ? counted(count, "event") : event ? `${named(event)} is ${WORDS[event.status]}` : "";
  say(count ? `${action === "undo" ? "Undone" : "Redone"}${what && `: ${what}`}.` : `There is nothing to ${action}.`);
  if (event) goTo(event);
  else draw();
}

async function keepAbove() {
  const ids = sureEvents().map((row) => row.id);
  if (!ids.length || !(await save("keep", { ids }))) return;
  resume(`Kept ${counted(ids.length, "event")}.`, current()?.status === "pending" ? current() : undefined);
}

async function retrain() {
  try {
    accept(await ask("retrain", { since: server.revision }, {}));
    draw();
  } catch (error) {
    say(error.message, true);
  }
}

// Each gets the event in view, a step that Shift makes five times as large, and the button.
const ON_EVENT = {
  keep: (row) => decide(row, "kept"),
  reject: (row) => decide(row, "rejected"),
  relabel: (row, _, button) => decide(row, "kept", server.labels[button.dataset.label]),
  alone: (row) => void hear(row.start, row.end),
  cut: (row) => void hearCut(row),
  startEarlier: (row, size) => nudge(row, -0.01 * size, 0),
  startLater: (row, size) => nudge(row, 0.01 * size, 0),
  endEarlier: (row, size) => nudge(row, 0, -0.01 * size),
  endLater: (row, size) => nudge(row, 0, 0.01 * size),
};

function placeCursor(time) {
  stop();
  moveCursor(time);
  say(`The cursor is at ${clock(position)}.`);
}

const ACTIONS = {
  ...ON_EVENT,
  play(row) {
    if (playing) stop();
    else if (row) hearEvent(row);
    else hear(position < view.end - CONTEXT_S ? position : view.start, view.end);
  },
  whole: () => void hear(view.start, view.end),
  add() {
    const start = Math.max(view.start, Math.min(position, view.end - NEW_EVENT_S));
    return add(start, Math.min(view.end, start + NEW_EVENT_S));
  },
  heard: markHeard,
  cursorEarlier: (_, size) => placeCursor(position - 0.1 * size),
  cursorLater: (_, size) => placeCursor(position + 0.1 * size),
  previous: () => step(-1),
  next: () => step(1),
  viewEarlier: () => browse(view.recording, view.start - span),
  viewLater: () => browse(view.recording, view.end),
  zoomIn: () => zoom(-1),
  zoomOut: () => zoom(1),
  undo: () => revert("undo"),
  redo: () => revert("redo"),
  retrain,
};

function act(button, shift) {
  const name = button.dataset.action;
  inTurn(() => {
    const row = eventInView();
    if (name in ON_EVENT && !row) return say("No event is chosen. Click one, or press → for the next.");
    return ACTIONS[name](row, shift ? 5 : 1, button);
  });
}

// Keyboard and mouse

function remember() {
  history.replaceState({ order: $("order").value, shown: $("shown").value }, "");
}

// The key by its Latin name, so that the shortcuts also work on a Cyrillic or French keyboard.
function keyName({ key, code }) {
  if (key === "+" || key === "=") return "+";
  if (key === " ") return "Space";
  if (/^(Digit|Numpad)\d$/.test(code) && key.length === 1 && key !== "-") return code.at(-1);
  if (key.length > 1) return key;
  return /[ -~]/.test(key) ? key.toUpperCase() : code.replace("Key", "");
}

addEventListener("keydown", (press) => {
  const { target } = press;
  let key = keyName(press);
  if (key === "Escape") return target.matches("input") ? target.blur() : stop();
  if (target.matches("input") || press.altKey) return;
  if (press.ctrlKey || press.metaKey) {
    if (key !== "Z") return;
    key = press.shiftKey ? "Y" : "U";
  }
  if (key === "Space" && target.matches("button, select")) return;
  if (key.startsWith("Arrow") && target.matches("select")) return;
  const control = [...document.querySelectorAll("[aria-keyshortcuts]")].find((each) => each.ariaKeyShortcuts === key);
  if (!control) return;
  press.preventDefault();
  if (control.matches("input")) return control.focus();
  // A key that is held down moves things, but decides nothing.
  if (press.repeat && (waiting || !/Earlier|Later|previous|next/.test(control.dataset.action))) return;
  act(control, press.shiftKey);
});

// A clicked button takes no focus: Space would press it again instead of playing.
let lastPointer = false;
addEventListener("keydown", () => (lastPointer = false), true);
addEventListener("mousedown", (press) => {
  lastPointer = true;
  if (!press.target.closest("button, canvas, #plot")) return;
  press.preventDefault();
  document.activeElement.blur();
});
addEventListener("click", (click) => {
  const button = click.target.closest("[data-action]");
  if (button) act(button, click.shiftKey);
});

for (const menu of document.querySelectorAll("select")) {
  menu.addEventListener("change", () => {
    if (lastPointer) menu.blur();
    const recording = Number($("recordings").value);
    inTurn(() => {
      remember();
      arrange();
      const own = menu.id === "recordings" ? queue.filter((row) => row.recording === recording) : queue;
      const row = own.find((each) => each.status === "pending") ?? own[0];
      say(row ? `${named(row)}, ${WORDS[row.status]}.` : "No event is shown.");
      if (row) return goTo(row);
      currentId = null;
      return menu.id === "recordings" ? browse(recording, 0) : draw();
    });
  });
}

$("least").addEventListener("input", drawKeepAbove);
$("above").addEventListener("submit", (submit) => {
  submit.preventDefault();
  $("least").blur();
  inTurn(keepAbove);
});
$("other").addEventListener("submit", (submit) => {
  submit.preventDefault();
  const label = $("new-label").value;
  submit.target.reset();
  document.activeElement.blur();
  inTurn(() => (eventInView() ? decide(current(), "kept", label) : say("No event is chosen.")));
});

$("overview").addEventListener("click", (click) => {
  const perPixel = recordings[view.recording].duration / $("overview").clientWidth;
  const time = click.offsetX * perPixel;
  const distance = (row) => Math.max(row.start - time, time - row.end);
  const near = queue.filter((row) => row.recording === view.recording && distance(row) < 4 * perPixel);
  const [row] = near.sort((a, b) => distance(a) - distance(b));
  inTurn(() => (row ? goTo(row) : browse(view.recording, time - span / 2)));
});
$("overview").addEventListener("keydown", (press) => {
  const { duration } = recordings[view.recording];
  const far = Math.max(span, duration / 20);
  const by = { ArrowLeft: -span, ArrowRight: span, PageUp: -far, PageDown: far, Home: -duration, End: duration }[press.key];
  if (!by || press.altKey) return;
  press.preventDefault();
  press.stopPropagation();
  inTurn(() => browse(view.recording, view.start + by));
});

// wavesurfer.js swallows the click that ends a drag.
$("plot").addEventListener("pointerdown", () => (dragging = true));
for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => (dragging = false), true);
$("plot").addEventListener("click", (click) => {
  const { left, width } = $("wave").getBoundingClientRect();
  const time = view.start + ((click.clientX - left) / width) * (view.end - view.start);
  const under = events().filter((row) => inView(row) && row.start <= time && time <= row.end);
  // Clicking again goes through events that overlap.
  const row = under[(under.indexOf(current()) + 1) % under.length];
  inTurn(() => (row && row.id !== currentId ? goTo(row, { stay: true }) : placeCursor(time)));
});
regions.enableDragSelection({ color: `${colour("kept")}38` }, 5);
regions.on("region-created", ({ start, end }) => {
  if (drawingRegions) return;
  // wavesurfer.js makes a new region 5 pixels longer than the drag.
  const [from, extra] = [view.start, (5 * (view.end - view.start)) / wave.getWidth()];
  inTurn(() => add(from + start, from + Math.max(end - extra, start + SHORTEST_S)));
});
regions.on("region-updated", (region, side) => {
  const [id, time] = [currentId, view.start + region[side]];
  inTurn(() => {
    const row = rows.get(id);
    return row && (side === "start" ? resize(row, time, row.end) : resize(row, row.start, time));
  });
});

for (const name of ["error", "loadedmetadata"]) {
  $("video").addEventListener(name, ({ target }) => {
    if (target.videoWidth && !target.error) return;
    undecodable.add(Number(target.dataset.recording));
    drawPicture(true);
  });
}
addEventListener("beforeunload", (leave) => waiting && leave.preventDefault());

inTurn(async () => {
  try {
    recordings = await ask("recordings");
    accept(await ask("state", { since: 0 }));
  } catch (error) {
    return warn("server", error.message);
  }
  $("recordings").replaceChildren(...recordings.map(({ name }, index) => new Option(name, index)));
  $("choice").hidden = recordings.length < 2;
  $("order").value = history.state?.order ?? "time";
  $("shown").value = history.state?.shown ?? "";
  arrange();
  warn("server");
  if (!pendingAfter(null).length) {
    currentId = queue[0]?.id;
    show(current() ? around(current()) : stretch(0, 0));
  }
  resume();
  addEventListener("resize", () => (drawTicks(), drawOverview()));
  addEventListener("focus", poll);
  setInterval(() => document.hidden || poll(), POLL_MS);
});
