"use strict";
const player = document.getElementById("player");
let playing = null;

function stop() {
  player.pause();
  playing?.card.querySelector(".play").setAttribute("aria-pressed", "false");
  playing?.card.classList.remove("playing");
  playing = null;
}

function follow() {
  if (!playing) return;
  const { card, start, length } = playing;
  const share = (player.currentTime - start) / length;
  card.style.setProperty("--played", Math.max(0, share));
  if (share >= 1) stop();
}

function animate(own) {
  follow();
  if (playing === own) requestAnimationFrame(() => animate(own));
}

function play(card) {
  stop();
  const { sound, start = 0, length } = card.dataset;
  const own = { card, start: Number(start), length: Number(length) };
  playing = own;
  if (player.src !== sound || player.error) player.src = sound;
  player.currentTime = own.start;
  card.querySelector(".play").setAttribute("aria-pressed", "true");
  card.classList.add("playing");
  player.play().then(
    () => animate(own),
    (error) => {
      // Choosing another event before this one starts is no failure.
      if (error.name === "AbortError") return;
      stop();
      card.querySelector("header span").textContent = "This browser cannot play the sound.";
    },
  );
}

player.addEventListener("ended", stop);
// A tab in the background gets no animation frames.
player.addEventListener("timeupdate", follow);
document.addEventListener("click", (click) => {
  const card = click.target.closest(".card[data-sound]");
  if (!card || !click.target.closest(".play, .plot")) return;
  if (playing?.card === card) stop();
  else play(card);
});
