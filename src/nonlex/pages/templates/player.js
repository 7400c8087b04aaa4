"use strict";
// The one player of every page, and the cards that use it.
const player = document.getElementById("player");
let playing = null;

function stop() {
  const own = playing;
  playing = null;
  player.pause();
  own?.stopped();
}

function follow() {
  if (!playing) return;
  const share = (player.currentTime - playing.start) / playing.length;
  playing.moved(Math.min(1, Math.max(0, share)));
  // A sound that is heard to its end stops by itself, and later than its clock says.
  if (share >= 1 && playing.start + playing.length < player.duration - 0.01) stop();
}

function animate(own) {
  follow();
  if (playing === own) requestAnimationFrame(() => animate(own));
}

// Plays `length` seconds of the address `sound`, from `start`, instead of whatever was playing.
// `moved` gets the share that has been heard, `stopped` is called once, and `failed` after it.
function play(sound, { start = 0, length, moved, stopped, failed }) {
  stop();
  const own = { start, length, moved, stopped };
  playing = own;
  if (player.src !== sound || player.error) player.src = sound;
  if (player.currentTime !== start) player.currentTime = start;
  player.play().then(
    () => animate(own),
    (error) => {
      // Choosing another sound before this one starts is no failure.
      if (playing !== own) return;
      stop();
      failed(error);
    },
  );
}

function playCard(card) {
  const show = (on) => {
    card.querySelector(".play").setAttribute("aria-pressed", on);
    card.classList.toggle("playing", on);
  };
  play(card.dataset.sound, {
    start: Number(card.dataset.start ?? 0),
    length: Number(card.dataset.length),
    moved: (share) => card.style.setProperty("--played", share),
    stopped: () => show(false),
    failed: () => (card.querySelector("header span").textContent = "This browser cannot play the sound."),
  });
  show(true);
}

// As `wording.clock` writes a time, such as 0:07.25 or 1:02:07.25.
function clock(time, decimals = 2) {
  const rounded = Number(time.toFixed(decimals));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const two = (text) => (Number(text) < 10 ? "0" : "") + text;
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two((rounded % 60).toFixed(decimals))}`;
}

player.addEventListener("ended", stop);
player.addEventListener("error", () => player.played.length && stop());
// A tab in the background gets no animation frames.
player.addEventListener("timeupdate", follow);
document.addEventListener("click", (click) => {
  const card = click.target.closest(".card[data-sound]");
  if (!card || !click.target.closest(".play, .plot")) return;
  if (card.classList.contains("playing")) stop();
  else playCard(card);
});
