// Selecting a row, and the audio, whose time becomes the moment that the page shows.

import { data, duration } from "./data.js";
import { byId, element } from "./dom.js";
import { rounded, seconds } from "./numbers.js";
import { sourceId } from "./rows.js";
import { change, state, watch } from "./state.js";

const audio = byId("audio");
const menu = byId("listening");
const indexOf = (take) => data.sources.findIndex(({ number }) => number - 1 === take.part);
const takes = (data.time?.takes ?? []).filter((take) => take.part === null || indexOf(take) >= 0);
let loaded = null;

const covers = (take, time) => take.start <= time && time < take.end;

function labelOf(take) {
  const words = [take.part === null ? "The recording" : data.sources[indexOf(take)].name];
  if (take.end - take.start < 0.999 * duration) {
    words.push([take.start, take.end].map((time) => seconds(time, duration)).join(" to "));
  }
  if (take.speed > 1) words.push(`${rounded(take.speed, 2)} times faster`);
  if (take.speed < 1) words.push(`${rounded(1 / take.speed, 2)} times slower`);
  return words.join(", ");
}

function load(take, time) {
  if (take !== loaded) audio.src = take.address;
  loaded = take;
  menu.selectedIndex = takes.indexOf(take);
  audio.currentTime = covers(take, time) ? (time - take.start) / take.speed : 0;
}

// From `time` if the take holds it; else from where its source first sounds in the chosen span.
function play(take, time) {
  const from = state.span && covers(take, state.span[0]) ? state.span[0] : take.start;
  const turn = data.sources[indexOf(take)]?.turns?.find(([, end]) => end > from);
  load(take, covers(take, time) ? time : Math.max(from, turn?.[0] ?? 0));
  audio.play().catch(() => {}); // refused only when another take has replaced it
}

// Select a row everywhere. A source plays; pressing it again stops it and lets it go.
export function choose(id, time = Number.NaN) {
  const isAgain = id === state.chosen && Number.isNaN(time);
  const take = takes.find((each) => each.part !== null && sourceId(indexOf(each)) === id);
  change({ chosen: isAgain ? null : id });
  if (take && !isAgain) play(take, time);
  else if (id.startsWith("source")) stop();
}

function stop() {
  audio?.pause();
  change({ moment: null });
}

// Move the playhead, and the audio with it where the page holds that time.
export function seek(time) {
  const take = [loaded, ...takes.filter(({ part }) => part === null)].find(
    (t) => t && covers(t, time),
  );
  if (take) load(take, time);
  else audio?.pause();
  change({ moment: time });
}

function follow() {
  if (audio.paused) return;
  const moment = loaded.start + audio.currentTime * loaded.speed;
  const end = state.span?.[1];
  if (state.moment !== null && state.moment < end && moment >= end) stop();
  else change({ moment });
}

function startAudio() {
  menu.append(...takes.map((take) => element("option", {}, labelOf(take))));
  menu.addEventListener("change", () => {
    const take = takes[menu.selectedIndex];
    change({ chosen: take.part === null ? null : sourceId(indexOf(take)) });
    play(take, state.moment ?? Number.NaN);
  });
  let frame;
  const everyFrame = () => {
    follow();
    if (!audio.paused) frame = requestAnimationFrame(everyFrame);
  };
  audio.addEventListener("playing", () => {
    cancelAnimationFrame(frame);
    everyFrame();
  });
  audio.addEventListener("pause", () => audio.ended && stop());
  load(takes[0], 0);
}

export function startPlayer() {
  if (takes.length) startAudio();
  const slider = Object.assign(byId("moment"), { max: duration, step: duration / 200 });
  slider.addEventListener("input", () => {
    seek(slider.valueAsNumber);
    change({ follows: true });
  });
  byId("follows")?.addEventListener("change", (event) => change({ follows: event.target.checked }));
  watch(["moment", "follows"], () => {
    slider.value = state.moment ?? 0;
    byId("moment-text").textContent = state.moment === null ? "" : seconds(state.moment, duration);
    if (byId("follows")) byId("follows").checked = state.follows;
  });
  watch(["span"], () => {
    if (!audio || audio.paused) change({ moment: null }); // the map must show the new span
  });
}
