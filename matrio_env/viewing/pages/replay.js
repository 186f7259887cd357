const CHART = { left: 36, width: 280, top: 8, height: 104 };
const DASHES = ["", "6 2", "2 2", "8 2 2 2"];
const LINES_AROUND = 150;
let film, last, step = 0, timer = null;
const shown = [];

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (char) => char.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const chartX = (at) => CHART.left + (CHART.width * at) / Math.max(last, 1);

function drawChart() {
  const all = film.scores.flat();
  const low = all.reduce((a, b) => Math.min(a, b), 0);
  const high = all.reduce((a, b) => Math.max(a, b), 1);
  const y = (score) => CHART.top + (CHART.height * (high - score)) / (high - low);
  const chart = byId("chart");
  for (const score of y(low) - y(0) > 12 && y(0) - y(high) > 12 ? [low, 0, high] : [low, high]) {
    const label = svgElement("text", { x: CHART.left - 4, y: y(score) + 4, "text-anchor": "end" });
    label.textContent = score;
    chart.append(label, svgElement("path", { d: `M${CHART.left} ${y(score)}h${CHART.width}`, stroke: "#e4e1da" }));
  }
  film.players.forEach((_, seat) => {
    const path = film.scores.map((scores, at) => `H${chartX(at).toFixed(1)}V${y(scores[seat]).toFixed(1)}`);
    chart.append(svgElement("path", {
      d: `M${CHART.left} ${y(film.scores[0][seat])}${path.join("")}`, fill: "none",
      stroke: film.colours[seat], "stroke-width": 1.8, "stroke-dasharray": DASHES[seat],
    }));
  });
  chart.append(svgElement("line", { id: "cursor", y1: 0, y2: 120, stroke: "#22252b" }));
}

function showBoard(track) {
  const wanted = [];
  for (const changes of track.changes.slice(0, step + 1)) {
    for (let at = 0; at < changes.length; at += 2) wanted[changes[at]] = changes[at + 1];
  }
  const layers = byId("layers");
  wanted.forEach((piece, layer) => {
    if (!layers.children[layer]) layers.append(svgElement("g", {}));
    if (shown[layer] !== piece) layers.children[layer].innerHTML = film.pieces[piece];
    shown[layer] = piece;
  });
}

function showWords(track) {
  const items = [];
  let now;
  for (let at = Math.max(step - LINES_AROUND, 0); at <= Math.min(step + LINES_AROUND, last); at++) {
    const words = film.pieces[track.words[at]];
    if (!words) continue;
    const item = element("li", words, at > step ? "later" : "");
    item.dataset.step = at;
    items.push(item);
    if (at <= step) now = item;
  }
  const log = byId("log");
  log.replaceChildren(...items);
  now?.classList.add("now");
  if (now) log.scrollTop = now.offsetTop - log.offsetTop - log.clientHeight / 2;
}

function showOpinion() {
  const opinion = film.opinions[step];
  // What a policy would do betrays the mover's cards, so other players' views leave it out.
  const isShown = opinion && (film.track === 0 || film.track === opinion.seat + 1);
  byId("adviser").textContent = isShown ? `${film.policy}, as player_${opinion.seat}` : film.policy;
  byId("opinion").replaceChildren(...(isShown ? opinion.actions : []).map(([name, chance]) => {
    const item = element("li", "", name === opinion.played ? "played" : "");
    const bar = Object.assign(element("progress"), { value: chance });
    item.append(element("span", name), bar, element("span", percent(chance)));
    return item;
  }));
  const value = isShown && opinion.value !== null ? ` Value: ${signed(opinion.value)}.` : "";
  byId("value").textContent = isShown ? `Played: ${opinion.played}.${value}` : "";
}

function goTo(wanted) {
  step = Math.max(0, Math.min(last, wanted));
  const track = film.tracks[film.track];
  showBoard(track);
  showOpinion();
  showWords(track);
  byId("players").querySelectorAll("b").forEach((figure, seat) => (figure.textContent = film.scores[step][seat]));
  byId("scrub").value = step;
  byId("viewer").selectedIndex = film.track;
  byId("step").textContent = `${step} / ${last}`;
  for (const end of ["x1", "x2"]) byId("cursor").setAttribute(end, chartX(step));
  if (step === last && timer) toggleRunning();
}

// A pick that the viewer could not see is no step for them.
function stepBy(direction) {
  const { changes, words } = film.tracks[film.track];
  const isUnseen = (at) => at > 0 && at < last && !changes[at].length && !film.pieces[words[at]];
  let at = step;
  while (direction < 0 && isUnseen(at)) at--;
  do at += direction; while (isUnseen(at));
  goTo(at);
}

function toggleRunning() {
  if (!timer && step === last) goTo(0);
  timer = timer ? clearInterval(timer) : setInterval(() => stepBy(1), 500);
  byId("run").textContent = timer ? "Pause" : "Play";
}

function watch(track) {
  film.track = track % film.tracks.length;
  goTo(step);
}

function listen() {
  const jump = Math.max(Math.round(last / 20), 5);
  const keys = {
    ArrowLeft: () => stepBy(-1), ArrowRight: () => stepBy(1),
    PageUp: () => goTo(step - jump), PageDown: () => goTo(step + jump),
    Home: () => goTo(0), End: () => goTo(last), " ": toggleRunning,
    v: () => watch(film.track + 1), V: () => watch(film.track + 1),
  };
  document.onkeydown = (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    document.activeElement.blur();
    keys[event.key]();
  };
  byId("back").onclick = keys.ArrowLeft;
  byId("forward").onclick = keys.ArrowRight;
  byId("run").onclick = toggleRunning;
  byId("scrub").oninput = (event) => goTo(Number(event.target.value));
  byId("viewer").onchange = (event) => watch(event.target.selectedIndex);
  byId("log").onclick = (event) => goTo(Number(event.target.dataset.step ?? step));
  byId("chart").onclick = (event) => {
    const box = byId("chart").getBoundingClientRect();
    goTo(Math.round((((event.clientX - box.left) / box.width) * 320 - CHART.left) / CHART.width * last));
  };
}

unpack(byId("film").textContent).then((unpacked) => {
  film = unpacked;
  last = byId("scrub").max = film.scores.length - 1;
  document.title = `${film.title} replay`;
  const viewers = ["spectator", ...film.players.map((_, seat) => `player_${seat}`)];
  byId("viewer").append(...viewers.map((name) => element("option", name)));
  byId("advice").hidden = film.policy === null;
  showPlayers(film.players, film.colours);
  for (const item of byId("players").children) item.append(element("b"));
  drawChart();
  listen();
  goTo(0);
});
