// Each round asks for the state, then for the new frames of the tiles in sight. The
// next round waits for this one, so a slow link lowers the rate and builds no backlog.

const ROUND_MS = 50;
const IDLE_MS = 250;
const TIMEOUT_MS = 10000;
const PARALLEL_FETCHES = 3;
const WIDTH_STEP = 160;

const main = document.querySelector("main");
const template = document.querySelector("template").content.firstElementChild;
const tiles = new Map();
let run = null;
let ended = false;

// Names come from files and streams: they are only ever set as text.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function setBadge(element, state, text) {
  element.dataset.state = state;
  setText(element, text);
}

function setStatus(state, text) {
  setBadge(document.querySelector("#status"), state, text);
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function duration(seconds) {
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return `${Math.floor(seconds / 3600)} h`;
}

function get(path) {
  return fetch(path, { signal: AbortSignal.timeout(TIMEOUT_MS) });
}

class Tile {
  constructor(id) {
    this.id = id;
    this.drawn = { frames: 0, width: 0 };
    this.element = main.appendChild(template.cloneNode(true));
    this.part(".view").onclick = () =>
      main.classList.toggle("focused", this.element.classList.toggle("large"));
  }

  part(selector) {
    return this.element.querySelector(selector);
  }

  setState(state, text) {
    this.element.dataset.state = state;
    setBadge(this.part(".state"), state, text);
  }

  describe({ name, state, age, rate, frames, dropped, width, height, counts }) {
    this.frames = frames;
    setText(this.part(".name"), name);
    this.part(".name").title = name;
    this.part("canvas").setAttribute("aria-label", name);
    const words = { live: "Live", stalled: `Stalled for ${duration(age)}`, finished: "Finished" };
    if (ended) this.setState("ended", "Ended");
    else this.setState(state, words[state]);
    const figures = [
      state === "live" && rate && `${rate.toFixed(1)} fps`,
      counted(frames, "frame"),
      dropped && `${dropped.toLocaleString("en")} dropped`,
      `${width}×${height}`,
    ];
    setText(this.part(".figures"), figures.filter(Boolean).join(" · "));
    const list = this.part(".counts");
    while (list.children.length > counts.length) list.lastChild.remove();
    counts.forEach(([label, count], index) => {
      const item = list.children[index] ?? list.appendChild(document.createElement("li"));
      setText(item, `${count} ${label}`);
    });
  }

  async draw() {
    const canvas = this.part("canvas");
    const box = canvas.getBoundingClientRect();
    const width = Math.ceil((box.width * devicePixelRatio) / WIDTH_STEP) * WIDTH_STEP;
    const inSight = width && box.bottom > 0 && box.top < innerHeight;
    const current = this.frames === this.drawn.frames && width <= this.drawn.width;
    if (current || !width || (!inSight && !ended && this.drawn.frames)) return;
    const response = await get(`frame/${this.id}?width=${width}`);
    if (!response.ok) return; // a finished video has made room for another
    const picture = await createImageBitmap(await response.blob());
    canvas.width = picture.width;
    canvas.height = picture.height;
    canvas.getContext("2d").drawImage(picture, 0, 0);
    picture.close();
    this.drawn = { frames: this.frames, width };
  }

  remove() {
    if (this.element.classList.contains("large")) main.classList.remove("focused");
    this.element.remove();
    tiles.delete(this.id);
  }
}

function show(state) {
  const ids = new Set(state.run === run ? state.tiles.map(({ id }) => id) : []);
  for (const tile of tiles.values()) if (!ids.has(tile.id)) tile.remove();
  ({ run, ended } = state);
  for (const about of state.tiles) {
    if (!tiles.has(about.id)) tiles.set(about.id, new Tile(about.id));
    tiles.get(about.id).describe(about);
  }
  const columns = Math.ceil(Math.sqrt(tiles.size)) || 1;
  main.style.setProperty("--columns", columns);
  main.style.setProperty("--rows", Math.ceil(tiles.size / columns) || 1);

  const stalled = state.tiles.filter((each) => each.state === "stalled").length;
  if (ended) setStatus("ended", "The run has ended");
  else if (!tiles.size) setStatus("waiting", "Waiting for the first frame");
  else if (stalled) setStatus("stalled", `${counted(stalled, "stream")} stalled`);
  else setStatus("live", "Running");
  const live = state.tiles.filter((each) => each.state === "live" && !ended);
  const rate = live.reduce((sum, each) => sum + each.rate, 0);
  const total = rate ? ` · ${rate.toFixed(1)} fps` : "";
  setText(document.querySelector("#summary"), counted(tiles.size, "stream") + total);
}

function showOffline() {
  if (ended) return;
  setStatus("offline", "edgepost has stopped or cannot be reached. Trying again");
  setText(document.querySelector("#summary"), "");
  for (const tile of tiles.values()) tile.setState("offline", "No connection");
}

async function round() {
  show(await (await get("state")).json());
  const waiting = [...tiles.values()];
  const drawAll = async () => {
    while (waiting.length) await waiting.shift().draw();
  };
  await Promise.all(Array.from({ length: PARALLEL_FETCHES }, drawAll));
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

for (;;) {
  const soonest = pause(ROUND_MS);
  try {
    await (document.hidden ? pause(IDLE_MS) : round());
  } catch {
    showOffline();
    await pause(IDLE_MS);
  }
  await soonest;
}
